#include "userspace/profile/time/episodes.h"

#include <algorithm>
#include <map>
#include <numeric>

#include "userspace/base/text.h"
#include "userspace/profile/names.h"
#include "userspace/profile/time/moments.h"

namespace everflame {

WaitReader::WaitReader(const Profile& profile)
    : profile_(profile),
      offcpu_(profile.FindType(names::kOffCpu)),
      owners_(profile),
      sites_(profile.stacks.size()) {
  labels_.reserve(profile.label_sets.size());
  for (const Profile::LabelSet& set : profile.label_sets) {
    const schema::State& state = schema::DescribeState(profile.LabelValue(set, names::kState));
    labels_.push_back(
        {.state = &state,
         .is_idle = profile.LabelValue(set, names::kIdle) == "true",
         .is_retried = state.name == states::kLock &&
                       profile.LabelValue(set, names::kWaker) == wakers::kTimer,
         .tid = ParseInteger<int64_t>(profile.LabelValue(set, names::kTid)).value_or(0)});
  }
  FindExits();
}

// The thread that ends a process wakes all the others.
void WaitReader::FindExits() {
  constexpr size_t kWakingFrames = 8;
  const std::optional<size_t> wakeup = profile_.FindType(names::kWakeup);
  const auto ends_threads = [&](Profile::Id location) {
    return std::ranges::any_of(profile_.locations[location].lines, [&](const Profile::Line& line) {
      return profile_.FunctionName(line) == "zap_other_threads";
    });
  };
  for (const Profile::Sample& sample : profile_.samples) {
    if (!wakeup || sample.values[*wakeup] == 0 || sample.moments.empty()) continue;
    const std::span stack(profile_.stacks[sample.stack]);
    if (std::ranges::none_of(stack.first(std::min(stack.size(), kWakingFrames)), ends_threads))
      continue;
    int64_t& unix_ns = exits_unix_ns_[{profile_.AgentOf(profile_.label_sets[sample.labels]),
                                       profile_.LabelValue(sample, names::kPid)}];
    for (const Profile::Moment& moment : sample.moments) unix_ns = std::max(unix_ns, EndOf(moment));
  }
}

bool WaitReader::IsPartOfExit(const Profile::Sample& sample, const Profile::Moment& wait) const {
  if (exits_unix_ns_.empty() || wait.length_ns >= kSecond) return false;
  const auto exit = exits_unix_ns_.find({profile_.AgentOf(profile_.label_sets[sample.labels]),
                                         profile_.LabelValue(sample, names::kPid)});
  return exit != exits_unix_ns_.end() && std::abs(exit->second - EndOf(wait)) <= kLongWaitNs;
}

std::string_view WaitReader::SiteOf(const Profile::Sample& sample) {
  std::optional<Profile::StringId>& site = sites_[sample.stack];
  if (!site) site = owners_.SiteOf(profile_.stacks[sample.stack]);
  return profile_.strings[*site];
}

WaitPlace WaitReader::PlaceOf(const Profile::Sample& sample) {
  const schema::State& state = StateOf(sample);
  return {profile_.AgentOf(profile_.label_sets[sample.labels]),
          profile_.LabelValue(sample, names::kProcess), profile_.LabelValue(sample, names::kPid),
          std::string(state.name), std::string(state.is_caused_by_stack() ? SiteOf(sample) : "")};
}

// Sweeps cut a wait into pieces, and so does a thread that looks at its lock again after a timeout,
// as one waiter for each Java monitor does.
std::vector<SampleMoment> WaitReader::JoinPieces(std::vector<SampleMoment> pieces) const {
  const auto labels_of = [&](const SampleMoment& piece) -> const Labels& {
    return labels_[profile_.samples[piece.sample].labels];
  };
  const auto goes_on = [&](const SampleMoment& wait, const SampleMoment& next) {
    if (labels_of(wait).tid != labels_of(next).tid) return false;
    const int64_t gap_ns = next.moment.start_unix_ns - EndOf(wait.moment);
    return Continues(wait.moment, next.moment) ||
           (labels_of(wait).is_retried && gap_ns >= 0 && gap_ns < kLongWaitNs);
  };
  std::ranges::sort(pieces, {}, [&](const SampleMoment& piece) {
    return std::pair(labels_of(piece).tid, piece.moment);
  });
  std::vector<SampleMoment> waits;
  for (const SampleMoment& piece : pieces) {
    if (waits.empty() || !goes_on(waits.back(), piece)) {
      waits.push_back(piece);
      continue;
    }
    const int64_t start_unix_ns = waits.back().moment.start_unix_ns;
    const int64_t length_ns = EndOf(piece.moment) - start_unix_ns;
    waits.back() = {piece.sample, {start_unix_ns, length_ns, length_ns}};
  }
  return waits;
}

std::vector<Episode> FormEpisodes(std::span<const Profile::Moment> waits) {
  std::vector<size_t> order(waits.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](size_t i) {
    return std::tuple(-waits[i].length_ns, waits[i].start_unix_ns, i);
  });
  std::vector<Episode> episodes;
  std::map<int64_t, size_t> by_start;
  for (const size_t index : order) {
    const Profile::Moment& wait = waits[index];
    // No episode lies within another, so the last that began before its middle ends latest.
    const int64_t middle = SaturatingAdd(wait.start_unix_ns, wait.length_ns / 2);
    const auto later = by_start.upper_bound(middle);
    if (later != by_start.begin()) {
      Episode& episode = episodes[std::prev(later)->second];
      if (EndOf(waits[episode[0]]) > middle) {
        episode.push_back(index);
        continue;
      }
    }
    by_start.emplace(wait.start_unix_ns, episodes.size());
    episodes.push_back({index});
  }
  return episodes;
}

}  // namespace everflame

#include "userspace/profile/time/episodes.h"

#include <algorithm>
#include <map>
#include <numeric>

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
    labels_.push_back({&schema::DescribeState(profile.LabelValue(set, names::kState)),
                       profile.LabelValue(set, names::kIdle) == "true"});
  }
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

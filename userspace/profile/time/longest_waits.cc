#include "userspace/profile/time/longest_waits.h"

#include <absl/functional/function_ref.h>

#include <algorithm>
#include <map>
#include <tuple>

#include "userspace/profile/names.h"
#include "userspace/profile/pool_name.h"
#include "userspace/profile/time/episodes.h"
#include "userspace/profile/time/moments.h"

namespace everflame {
namespace {

constexpr size_t kWaitsInEpisode = 8;
constexpr size_t kCulpritsInEpisode = 12;

struct PlaceWaits {
  std::vector<SampleMoment> pieces;
  Moments tallies;
};

struct Choice {
  std::vector<SampleMoment> waits;  // Longest first.
  bool is_common = false;
  size_t turn = 0;  // How many come before it: at first of its place, and then of its service.

  const Profile::Moment& longest() const { return waits[0].moment; }
};

class WaitChooser {
 public:
  explicit WaitChooser(Profile& profile) : profile_(profile), reader_(profile) {}

  void Keep(size_t max_episodes) {
    TakeMoments();
    for (const auto& [place, waits] : places_) AddChoices(waits);
    TakeTurns();
    size_t kept = 0;
    for (const Choice& choice : choices_) {
      // The beginning of a stall may be all that a window has.
      const bool may_be_long = choice.longest().length_ns >= kShortestStallNs ||
                               reader_.IsRetried(profile_.samples[choice.waits[0].sample]);
      const bool stays = kept < max_episodes && may_be_long;
      kept += stays ? 1 : 0;
      Restore(choice, stays ? kWaitsInEpisode : 0);
      if (stays) RestoreCulprits(choice.waits[0]);
    }
  }

 private:
  using Waiter = std::tuple<Profile::Agent, std::string, std::string>;  // With PID and state.
  using Culprits = std::vector<std::pair<size_t, Moments>>;             // By sample.

  std::string Label(size_t sample, std::string_view key) const {
    return profile_.LabelValue(profile_.samples[sample], key);
  }
  Profile::Agent AgentOf(size_t sample) const {
    return profile_.AgentOf(profile_.label_sets[profile_.samples[sample].labels]);
  }

  // Leaves the samples only tallies.
  void TakeMoments() {
    for (size_t index = 0; index < profile_.samples.size(); ++index) {
      Profile::Sample& sample = profile_.samples[index];
      if (sample.moments.empty()) continue;
      Moments moments = std::exchange(sample.moments, {});
      if (reader_.WaitedNs(sample) == 0) {
        const std::string state = Label(index, names::kWaiterState);
        if (state.empty() || Label(index, names::kIdle) == "true") continue;
        culprits_[{AgentOf(index), Label(index, names::kWaiterPid), state}].emplace_back(
            index, std::move(moments));
        continue;
      }
      PlaceWaits* place = reader_.Matters(sample) ? &places_[reader_.PlaceOf(sample)] : nullptr;
      for (const Profile::Moment& moment : moments) {
        if (place == nullptr || IsTally(moment) || reader_.IsPartOfExit(sample, moment)) {
          AddTally(moment, sample.moments);
          if (place != nullptr) AddTally(moment, place->tallies);
        } else {
          place->pieces.push_back({index, moment});
        }
      }
    }
  }

  void AddChoices(const PlaceWaits& place) {
    const std::vector<SampleMoment> waits = reader_.JoinPieces(place.pieces);
    Moments times;
    for (const SampleMoment& wait : waits) times.push_back(wait.moment);
    const std::vector<Episode> episodes = FormEpisodes(times);
    Moments tallies = place.tallies;
    for (const Episode& episode : episodes) AddTally(times[episode[0]], tallies);
    for (size_t rank = 0; rank < episodes.size(); ++rank) {
      Choice& choice = choices_.emplace_back(Choice{.turn = rank});
      for (const size_t index : episodes[rank]) choice.waits.push_back(waits[index]);
      int64_t others_ns = -choice.longest().weight;
      for (const Profile::Moment& tally : tallies) {
        if (!IsComparable(tally.length_ns, choice.longest().length_ns)) continue;
        others_ns = SaturatingAdd(others_ns, tally.weight);
      }
      choice.is_common = others_ns > profile_.duration_ns / 4;
      // More of these would fill a quiet machine's every window, and tell nothing.
      if (!choice.is_common || rank < 2) continue;
      Restore(choice, 0);
      choices_.pop_back();
    }
  }

  void TakeTurns() {
    std::ranges::sort(choices_, {}, [](const Choice& choice) {
      return std::tuple(choice.is_common, choice.turn, -choice.longest().length_ns);
    });
    std::map<std::string, size_t> turns;
    for (Choice& choice : choices_) {
      choice.turn = turns[Label(choice.waits[0].sample, names::kServiceName)]++;
    }
    std::ranges::sort(choices_, {}, [](const Choice& choice) {
      return std::pair(choice.turn, -choice.longest().length_ns);
    });
  }

  void Restore(const Choice& choice, size_t dated) {
    for (size_t i = 0; i < choice.waits.size(); ++i) {
      const auto& [sample, moment] = choice.waits[i];
      Moments& moments = profile_.samples[sample].moments;
      if (i < dated) {
        moments.push_back(moment);
      } else {
        AddTally(i == 0 ? moment : Profile::Moment{.weight = moment.weight}, moments);
      }
    }
  }

  void RestoreCulprits(const SampleMoment& wait) {
    const auto culprits = culprits_.find(
        {AgentOf(wait.sample), Label(wait.sample, names::kPid), Label(wait.sample, names::kState)});
    if (culprits == culprits_.end()) return;
    const std::string thread = Label(wait.sample, names::kThread);
    const std::vector<SampleMoment> own =
        RestoreHeaviest(wait.moment, culprits->second, kCulpritsInEpisode, [&](size_t sample) {
          const std::string waiter = Label(sample, names::kWaiter);
          return waiter == thread || waiter == PoolName(thread);
        });
    // A holder's release shows its function, but it may have woken another of the waiters.
    const auto holder =
        std::ranges::find_if(own, [&](auto& each) { return !IsWakeup(each.sample); });
    if (holder == own.end()) return;
    const std::string tid = Label(holder->sample, names::kTid);
    RestoreHeaviest(wait.moment, culprits->second, 1, [&](size_t sample) {
      return IsWakeup(sample) && Label(sample, names::kTid) == tid;
    });
  }

  bool IsWakeup(size_t sample) const {
    return wakeup_ && profile_.samples[sample].values[*wakeup_] > 0;
  }

  // Each sample's moments within the wait become one.
  std::vector<SampleMoment> RestoreHeaviest(const Profile::Moment& wait, Culprits& culprits,
                                            size_t count,
                                            absl::FunctionRef<bool(size_t)> is_wanted) {
    std::vector<SampleMoment> found;
    for (auto& [sample, moments] : culprits) {
      if (!is_wanted(sample)) continue;
      const Profile::Moment sum = TakeWithin(wait, moments);
      if (sum.weight > 0) found.push_back({sample, sum});
    }
    std::ranges::sort(found, std::greater(), [](auto& each) { return each.moment.weight; });
    found.resize(std::min(found.size(), count));
    for (const auto& [sample, moment] : found) profile_.samples[sample].moments.push_back(moment);
    return found;
  }

  static Profile::Moment TakeWithin(const Profile::Moment& wait, Moments& moments) {
    int64_t start_unix_ns = INT64_MAX;
    int64_t end_unix_ns = 0;
    int64_t weight = 0;
    std::erase_if(moments, [&](const Profile::Moment& moment) {
      const int64_t middle = SaturatingAdd(moment.start_unix_ns, moment.length_ns / 2);
      if (middle < wait.start_unix_ns || middle > EndOf(wait)) return false;
      start_unix_ns = std::min(start_unix_ns, moment.start_unix_ns);
      end_unix_ns = std::max(end_unix_ns, EndOf(moment));
      weight = SaturatingAdd(weight, moment.weight);
      return true;
    });
    return {start_unix_ns, end_unix_ns - start_unix_ns, weight};
  }

  Profile& profile_;
  WaitReader reader_;
  const std::optional<size_t> wakeup_ = profile_.FindType(names::kWakeup);
  std::map<WaitPlace, PlaceWaits> places_;
  std::map<Waiter, Culprits> culprits_;
  std::vector<Choice> choices_;
};

}  // namespace

void KeepLongestWaits(Profile& profile, size_t max_episodes) {
  profile.has_all_moments = false;
  if (CountMoments(profile.samples) > 0) WaitChooser(profile).Keep(max_episodes);
}

}  // namespace everflame

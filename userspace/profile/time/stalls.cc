#include "userspace/profile/time/stalls.h"

#include <algorithm>
#include <set>

#include "userspace/profile/names.h"
#include "userspace/profile/pool_name.h"
#include "userspace/profile/time/moments.h"

namespace everflame {
namespace {

// Beyond these, new places and pools are passed over, and long waits become tallies.
constexpr size_t kMaxPlaces = 32'768;
constexpr size_t kMaxLongWaits = 32'768;

constexpr double kBriefForEachLong = 10;

// Nothing if a long wait in that state is what the thread asked for.
std::optional<int64_t> ShortestStallNs(const schema::State& state) {
  using Kind = schema::StateKind;
  if (state.kind == Kind::kContended || state.name == states::kNetwork ||
      state.name == states::kThrottled) {
    return kShortestStallNs;
  }
  // Above the pauses that G1 aims for, and the time slices of a busy machine.
  if (state.kind == Kind::kPaused || state.name == states::kRunQueue) return 250 * kMillisecond;
  return std::nullopt;
}

// Nobody waits for one step of a batch job, and a class is loaded only once.
bool IsExcused(const Profile& profile, const Profile::Stack& stack) {
  constexpr std::string_view kEndings[] = {"spark.executor.Executor$TaskRunner.run",
                                           "ClassLoader.loadClass", ".<clinit>"};
  for (const Profile::Id location : stack) {
    for (const Profile::Line& line : profile.locations[location].lines) {
      const std::string_view name = profile.FunctionName(line);
      if (std::ranges::any_of(kEndings, [&](auto end) { return name.ends_with(end); })) return true;
    }
  }
  return false;
}

// History has cut it short, so waits of any function may have gathered there.
bool IsPruned(const Profile& profile, const Profile::Stack& stack) {
  return !stack.empty() &&
         profile.FunctionName(profile.locations[stack[0]].lines[0]) == names::kPrunedFrame;
}

template <typename Map>
auto* FindOrAddWithin(Map& map, typename Map::key_type key) {
  if (map.size() < kMaxPlaces) return &map[std::move(key)];
  const auto found = map.find(key);
  return found == map.end() ? nullptr : &found->second;
}

double CountOf(const Profile::Moment& moment) {
  return static_cast<double>(moment.weight) / static_cast<double>(moment.length_ns);
}

// The waits at one place that are comparable to one of some length.
struct Likes {
  void Add(const Profile::Moment& wait) {
    count += CountOf(wait);
    seconds += ToSeconds(wait.weight);
  }
  bool AreRareIn(int64_t recorded_ns) const {
    return seconds <= ToSeconds(recorded_ns) * (count <= 20 ? 0.25 : 0.05);
  }

  double count = 0;
  double seconds = 0;
};

}  // namespace

class StallFinder::Reader {
 public:
  Reader(StallFinder& finder, const Profile& profile, const Selector& selector)
      : finder_(finder),
        profile_(profile),
        waits_(profile),
        cpu_(profile.FindType(names::kCpu)),
        of_process_(selector.OfProcesses(profile.label_types).MatchLabelSets(profile)),
        selected_(selector.MatchLabelSets(profile)),
        pools_(profile.label_sets.size()) {}

  void ReadAll() {
    for (const Profile::Sample& sample : profile_.samples) {
      if (of_process_[sample.labels]) Read(sample);
    }
    for (auto& [place, pieces] : pieces_) {
      for (const SampleMoment& wait : waits_.JoinPieces(std::move(pieces))) AddWait(wait, *place);
    }
    for (const Profile::Agent& agent : agents_) {
      int64_t& recorded_ns = finder_.recorded_ns_[agent];
      recorded_ns = SaturatingAdd(recorded_ns, profile_.RecordedNs(agent));
    }
  }

 private:
  Pool* PoolOf(const Profile::Sample& sample) {
    Pool*& pool = pools_[sample.labels];
    if (pool != nullptr) return pool;
    WaitPlace key{.agent = profile_.AgentOf(profile_.label_sets[sample.labels]),
                  .process = profile_.LabelValue(sample, names::kProcess),
                  .pid = profile_.LabelValue(sample, names::kPid),
                  .function = PoolName(profile_.LabelValue(sample, names::kThread))};
    agents_.insert(key.agent);
    return pool = FindOrAddWithin(finder_.pools_, std::move(key));
  }

  void Read(const Profile::Sample& sample) {
    const int64_t running_ns = cpu_ ? sample.values[*cpu_] : 0;
    const int64_t waited_ns = waits_.WaitedNs(sample);
    Pool* pool = running_ns > 0 || waited_ns > 0 ? PoolOf(sample) : nullptr;
    if (pool == nullptr) return;
    pool->running_ns = SaturatingAdd(pool->running_ns, running_ns);
    const schema::State& state = waits_.StateOf(sample);
    if (state.is_blocked() && waited_ns > 0) pool->blocked.Add(sample, waited_ns);
    if (!waits_.Matters(sample) || !ShortestStallNs(state)) return;
    if (sample.moments.empty() && state.kind != schema::StateKind::kPeer) return;
    if (state.is_caused_by_stack() && IsPruned(profile_, profile_.stacks[sample.stack])) return;
    Place* place = FindOrAddWithin(finder_.places_, waits_.PlaceOf(sample));
    if (place == nullptr) return;
    place->all.Add(sample, waited_ns);
    for (const Profile::Moment& moment : sample.moments) {
      if (IsTally(moment)) {
        AddTally(moment, place->undated);
      } else if (moment.length_ns > 0 && !IsSpread(moment)) {
        pieces_[place].push_back({static_cast<size_t>(&sample - profile_.samples.data()), moment});
      }
    }
  }

  void AddWait(const SampleMoment& wait, Place& place) {
    if (wait.moment.length_ns < kShortestStallNs / 4 || finder_.long_waits_ == kMaxLongWaits) {
      return AddTally(wait.moment, place.undated);
    }
    ++finder_.long_waits_;
    place.long_waits.push_back(Describe(wait));
  }

  LongWait Describe(const SampleMoment& wait) {
    const Profile::Sample& sample = profile_.samples[wait.sample];
    LongWait described{.as_stall = {.start_unix_ns = wait.moment.start_unix_ns,
                                    .length_ns = wait.moment.length_ns,
                                    .selected = selected_[sample.labels]},
                       .weight = wait.moment.weight,
                       .pool = PoolOf(sample)};
    if (wait.moment.length_ns < kShortestStallNs) return described;
    described.as_stall.thread = profile_.LabelValue(sample, names::kThread);
    described.as_stall.service_name = profile_.LabelValue(sample, names::kServiceName);
    described.as_stall.function = waits_.SiteOf(sample);
    described.as_stall.sample = wait.sample;
    described.is_excused = IsExcused(profile_, profile_.stacks[sample.stack]) ||
                           waits_.IsPartOfExit(sample, wait.moment);
    return described;
  }

  StallFinder& finder_;
  const Profile& profile_;
  WaitReader waits_;
  const std::optional<size_t> cpu_;
  const std::vector<bool> of_process_;  // These three are by label set.
  const std::vector<bool> selected_;
  std::vector<Pool*> pools_;
  std::set<Profile::Agent> agents_;
  std::map<Place*, std::vector<SampleMoment>> pieces_;
};

void StallFinder::Waits::Add(const Profile::Sample& sample, int64_t ns) {
  total_ns = SaturatingAdd(total_ns, ns);
  for (const Profile::Moment& moment : sample.moments) {
    if (!IsSpread(moment)) AddTally(moment, tallies);
  }
}

// In history, only the sum of the waits under kLongWaitNs is known.
double StallFinder::Waits::CountBrief(int64_t length_ns, int64_t doubtful_ns) const {
  constexpr double kUsualSeconds = 0.005;
  double count = 0;
  double unseen_seconds = ToSeconds(total_ns) - ToSeconds(doubtful_ns);
  for (const Profile::Moment& tally : tallies) {
    unseen_seconds -= 1.1 * ToSeconds(tally.weight);  // Values are scaled to a thread's totals.
    if (tally.length_ns > 0 && !IsComparable(tally.length_ns, length_ns)) count += CountOf(tally);
  }
  return count + std::max(unseen_seconds, 0.0) / kUsualSeconds;
}

void StallFinder::Add(const Profile& profile, const Selector& selector) {
  Reader(*this, profile, selector).ReadAll();
}

void StallFinder::Judge(const WaitPlace& where, const Place& place,
                        std::vector<Stall>& stalls) const {
  const schema::State& state = schema::DescribeState(where.state);
  const auto is_out_of_habit = [&](const Pool& pool, int64_t length_ns, const Likes& likes) {
    // A peer may always take that long.
    if (state.kind == schema::StateKind::kPeer) {
      return place.all.CountBrief(length_ns) >= kBriefForEachLong * likes.count;
    }
    if (likes.count <= 3.5 && ToSeconds(pool.running_ns) >= kBriefForEachLong * likes.seconds) {
      return true;
    }
    // A wait for work may be of any length, and one that has not ended has no moment yet.
    int64_t longest_ns = 0;
    for (const auto& tally : pool.blocked.tallies)
      longest_ns = std::max(longest_ns, tally.length_ns);
    return pool.blocked.CountBrief(INT64_MAX, longest_ns) >= (1 + kBriefForEachLong) * likes.count;
  };

  Moments waits;
  for (const LongWait& wait : place.long_waits) {
    waits.push_back({wait.as_stall.start_unix_ns, wait.as_stall.length_ns, wait.weight});
  }
  const std::vector<Episode> episodes = FormEpisodes(waits);
  Likes dated;
  size_t counted = 0;
  for (const Episode& episode : episodes) {
    const LongWait& longest = place.long_waits[episode[0]];
    const int64_t length_ns = longest.as_stall.length_ns;
    if (length_ns < ShortestStallNs(state)) return;
    while (counted < episodes.size() &&
           IsComparable(waits[episodes[counted][0]].length_ns, length_ns)) {
      dated.Add(waits[episodes[counted++][0]]);
    }
    Likes likes = dated;
    for (const Profile::Moment& tally : place.undated) {
      if (IsComparable(tally.length_ns, length_ns)) likes.Add(tally);
    }
    if (!likes.AreRareIn(recorded_ns_.at(where.agent))) return;
    const auto is_stalled = [&](size_t index) {
      const LongWait& wait = place.long_waits[index];
      return wait.as_stall.length_ns >= ShortestStallNs(state) && !wait.is_excused &&
             is_out_of_habit(*wait.pool, length_ns, likes);
    };
    const auto stalled = std::ranges::find_if(episode, is_stalled);
    if (stalled == episode.end()) continue;
    Stall& stall = stalls.emplace_back(place.long_waits[*stalled].as_stall);
    stall.place = where;
    stall.threads = episode.size();
    for (const size_t index : episode) {
      stall.waited_ns = SaturatingAdd(stall.waited_ns, waits[index].length_ns);
      stall.selected |= place.long_waits[index].as_stall.selected;
    }
  }
}

std::vector<Stall> StallFinder::Find() const {
  std::vector<Stall> stalls;
  for (const auto& [where, place] : places_) Judge(where, place, stalls);
  std::ranges::sort(stalls, std::greater(), &Stall::length_ns);
  return stalls;
}

std::vector<Stall> FindStalls(const Profile& profile, const Selector& selector) {
  if (CountMoments(profile.samples) == 0) return {};
  StallFinder finder;
  finder.Add(profile, selector);
  return finder.Find();
}

}  // namespace everflame

#include "userspace/runtime/hotspot/probes/pause_log.h"

#include <algorithm>

#include "userspace/base/clock.h"

namespace everflame::hotspot {

bool IsCollection(std::string_view operation) {
  // X is the older ZGC in JDK 21.
  constexpr std::string_view kCollectors[] = {
      "G1", "CGC", "CMS", "GenCollect", "Parallel", "CollectFor", "Serial", "Z", "X", "Shenandoah"};
  const auto begins_with = [&](std::string_view name) { return operation.starts_with(name); };
  return std::ranges::any_of(kCollectors, begins_with) && !begins_with("Zombie") &&
         operation.find("Verify") == operation.npos;
}

void PauseLog::Begin(int64_t time_ns) {
  constexpr size_t kMaxPauses = 64;    // A wait that spans more was not caused by them.
  if (in_pause()) pauses_.pop_back();  // Its end was lost.
  if (pauses_.size() == kMaxPauses) pauses_.pop_front();
  pauses_.push_back({.begin_ns = time_ns});
  observed_ = true;
}

void PauseLog::Operate(int64_t time_ns, bool is_collection) {
  if (!in_pause() || !is_collection || pauses_.back().collecting_since_ns) return;
  pauses_.back().collecting_since_ns = time_ns;
}

void PauseLog::End(int64_t time_ns) {
  constexpr size_t kMaxUntaken = 8192;
  if (!in_pause()) return;
  Pause& pause = pauses_.back();
  pause.end_ns = time_ns;
  if (pause.collecting_since_ns && collections_ns_.size() < kMaxUntaken) {
    collections_ns_.push_back(time_ns - *pause.collecting_since_ns);
  }
}

PauseOverlap PauseLog::Overlap(int64_t start_ns, int64_t end_ns) const {
  constexpr int64_t kReleaseNs = 2 * kMillisecond;  // From a pause's end to its threads' wake-up.
  if (!observed_) return {};
  int64_t collection_ns = 0;
  int64_t other_ns = 0;
  bool released = false;
  for (auto pause = pauses_.rbegin(); pause != pauses_.rend() && pause->end_ns > start_ns;
       ++pause) {
    const int64_t shared_ns = std::min(end_ns, pause->end_ns) - std::max(start_ns, pause->begin_ns);
    if (shared_ns <= 0) continue;
    (pause->collecting_since_ns ? collection_ns : other_ns) += shared_ns;
    released = released || (pause->end_ns <= end_ns && end_ns - pause->end_ns <= kReleaseNs);
    // A sweep sees a wait before its end.
    released = released || (pause->end_ns > end_ns && pause->begin_ns <= start_ns);
  }
  using Kind = PauseOverlap::Kind;
  if (collection_ns + other_ns == 0) return {.kind = Kind::kNone};
  return {.kind = collection_ns >= other_ns ? Kind::kCollection : Kind::kSafepoint,
          .coincides = released && 2 * (collection_ns + other_ns) >= end_ns - start_ns};
}

PauseOverlap PauseLog::OverlapOfPreemption(int64_t start_ns, int64_t end_ns) const {
  int64_t collection_ns = 0;
  for (auto pause = pauses_.rbegin(); pause != pauses_.rend() && pause->end_ns > start_ns;
       ++pause) {
    const int64_t from_ns = std::max(start_ns, pause->collecting_since_ns.value_or(end_ns));
    collection_ns += std::max<int64_t>(0, std::min(end_ns, pause->end_ns) - from_ns);
  }
  if (2 * collection_ns <= end_ns - start_ns) return {};
  return {.kind = PauseOverlap::Kind::kCollection, .preempted = true};
}

}  // namespace everflame::hotspot

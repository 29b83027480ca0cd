#include "userspace/collector/record/watched_jvm.h"

namespace everflame {

WatchedJvm::WatchedJvm(std::unique_ptr<hotspot::Vm> vm, int64_t process_start_ns,
                       ImageContext& context)
    : context_(context),
      start_ns_(process_start_ns),
      memory_(context.java_memory),
      jvm_(std::move(vm)),
      threads_(jvm_.vm()),
      meter_(jvm_, process_start_ns > context.start_ns) {}

void WatchedJvm::PollIfDue(int64_t now_ns) {
  if (now_ns < next_poll_ns_) return;
  next_poll_ns_ = now_ns + kMillisecond;  // Spares a burst of records the clock.
  WithinAllowance([&] {
    if (!meter_.PollIfDue(now_ns, now_ns - start_ns_)) return;
    if (meter_.ThreadsAreDue(now_ns)) return PollThreads(now_ns);
    threads_.SurveyNewcomers();
  });
}

void WatchedJvm::PollThreads(int64_t now_ns) {
  if (meter_.PollThreads(now_ns)) return threads_.Survey(meter_.threads());
  threads_.SurveyNewcomers();
}

RuntimeUsage WatchedJvm::TakeUsage() {
  WithinAllowance([&] { PollThreads(MonotonicNs()); });
  return {.readings = meter_.TakeReadings(
              jvm_.pauses_observed() ? std::optional(jvm_.TakeGcPauses()) : std::nullopt)};
}

void WatchedJvm::ReleaseMemory() {
  if (jvm_.unwinder() != nullptr) jvm_.unwinder()->ReleaseMemory();
  memory_.Set(0);
}

WalkEnd WatchedJvm::Walk(const Registers& registers, const StackCopy& stack, AddressSpace& space,
                         int64_t sample_ns, size_t max_depth, std::vector<Frame>& frames) {
  WalkEnd end = WalkEnd::kRuntimeTooSlow;
  WithinAllowance(
      [&] { end = WalkUntilValid(registers, stack, space, sample_ns, max_depth, frames); });
  return end;
}

WalkEnd WatchedJvm::WalkUntilValid(const Registers& registers, const StackCopy& stack,
                                   AddressSpace& space, int64_t sample_ns, size_t max_depth,
                                   std::vector<Frame>& frames) {
  constexpr int kMaxWalks = 4;
  constexpr int64_t kYoungNs = 20 * kSecond;  // It compiles much, and may soon end.
  hotspot::JavaUnwinder& java = *jvm_.unwinder();
  context_.saw_java = true;
  if (sample_ns - start_ns_ < kYoungNs) context_.saw_short_lived_code = true;
  if (memory_.MustShrink()) {
    java.ReleaseMemory();
    ++context_.discarded["java_caches_over_limit"];
  }
  memory_.Set(java.MemoryBytes());

  for (int walks = 0; walks < kMaxWalks; ++walks) {
    java.BeginWalk(sample_ns, jvm_.unloads().QuietSinceNs(sample_ns));
    const WalkEnd end = WalkStack(registers, stack, space, max_depth, frames);
    const hotspot::Validity validity = java.FinishWalk();
    if (validity == hotspot::Validity::kValid) return end;
    frames.clear();
    if (validity == hotspot::Validity::kUndecidable) break;
  }
  return WalkEnd::kCodeReplaced;
}

}  // namespace everflame

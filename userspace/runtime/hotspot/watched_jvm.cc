#include "userspace/runtime/hotspot/watched_jvm.h"

#include "userspace/profile/names.h"

namespace everflame::hotspot {

WatchedJvm::WatchedJvm(std::unique_ptr<Vm> vm, int64_t process_start_ns, RuntimeContext& context,
                       SharedBudget& memory)
    : context_(context),
      start_ns_(process_start_ns),
      memory_(memory),
      jvm_(std::move(vm)),
      threads_(jvm_.vm()),
      locks_(jvm_.vm(), threads_, context.drain),
      meter_(jvm_, process_start_ns > context.start_ns) {}

void WatchedJvm::PollIfDue(int64_t now_ns) {
  if (!polls_.TryTake(now_ns)) return;
  WithinQuota([&] {
    if (!meter_.PollIfDue(now_ns, now_ns - start_ns_)) return;
    if (meter_.ThreadsAreDue(now_ns)) return PollThreads(now_ns);
    threads_.SurveyNewcomers();
  });
}

void WatchedJvm::PollThreads(int64_t now_ns) {
  if (meter_.PollThreads(now_ns)) return threads_.Survey(meter_.threads());
  threads_.SurveyNewcomers();
}

void WatchedJvm::TakeReadings(std::vector<MetricReading>& readings) {
  WithinQuota([&] { PollThreads(MonotonicNs()); });
  meter_.TakeReadings(readings);
}

void WatchedJvm::DescribeThread(
    uint32_t inner_tid, std::string_view kernel_name,
    absl::FunctionRef<void(std::optional<JavaThreads::Description>)> use) {
  WithinQuota([&] { use(threads_.Describe(inner_tid, kernel_name, context_.drain)); });
}

void WatchedJvm::AnnotateLock(const Record& record, const Stack& stack,
                              SampleAnnotations& annotations) {
  const JavaWait wait = ReadJavaWait(stack.frames);
  if (wait.kind == JavaWait::Kind::kOther || jvm_.unwinder() == nullptr) return;
  WithinQuota([&] {
    JavaLocks::Lock lock =
        record.kind == RECORD_CHECKPOINT
            ? locks_.OfWaitingThread(record.who.inner_tid, stack, wait)
            : locks_.OfEndedWait(record, stack, wait, jvm_.unwinder()->PlacesIn(record.time_ns));
    if (lock.id != 0) annotations.lock_id = lock.id;
    if (!lock.name.empty()) annotations.labels.Add(names::kLock, std::move(lock.name));
  });
}

LockOwner WatchedJvm::FindLockOwner(uint32_t inner_tid, const Stack& stack) {
  const JavaWait wait = ReadJavaWait(stack.frames);
  LockOwner owner{.wait_is_timed = wait.is_timed};
  WithinQuota([&] { owner.inner_tid = locks_.FindOwner(inner_tid, wait); });
  // Its locks are reentrant, so it has just got this one.
  return owner.inner_tid == inner_tid ? LockOwner() : owner;
}

void WatchedJvm::ReleaseMemory() {
  locks_.ReleaseMemory();
  if (jvm_.unwinder() != nullptr) jvm_.unwinder()->ReleaseMemory();
  memory_.Set(0);
}

WalkEnd WatchedJvm::Walk(int64_t sample_ns, std::vector<Frame>& frames,
                         Runtime::WalkAttempt attempt) {
  WalkEnd end = WalkEnd::kRuntimeTooSlow;
  WithinQuota([&] { end = WalkUntilValid(sample_ns, frames, attempt); });
  return end;
}

WalkEnd WatchedJvm::WalkUntilValid(int64_t sample_ns, std::vector<Frame>& frames,
                                   Runtime::WalkAttempt attempt) {
  constexpr int kMaxWalks = 4;
  constexpr int64_t kYoungNs = 20 * kSecond;  // It compiles much, and may soon end.
  JavaUnwinder& java = *jvm_.unwinder();
  context_.urgency.needs_live_process = true;
  if (sample_ns - start_ns_ < kYoungNs) context_.urgency.code_is_short_lived = true;
  if (memory_.MustShrink()) {
    java.ReleaseMemory();
    ++context_.discarded["java_caches_over_limit"];
  }
  memory_.Set(java.MemoryBytes());

  for (int walks = 0; walks < kMaxWalks; ++walks) {
    java.BeginWalk(sample_ns, jvm_.unloads().QuietSinceNs(sample_ns));
    const WalkEnd end = attempt();
    const Validity validity = java.FinishWalk();
    if (validity == Validity::kValid) return end;
    frames.clear();
    if (validity == Validity::kUndecidable) break;
  }
  return WalkEnd::kCodeReplaced;
}

}  // namespace everflame::hotspot

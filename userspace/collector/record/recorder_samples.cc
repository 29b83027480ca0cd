// How the recorder takes ticks, wake-ups and waits that have ended.
#include <sys/syscall.h>

#include "userspace/base/clock.h"
#include "userspace/collector/record/recorder.h"
#include "userspace/profile/names.h"
#include "userspace/profile/schema.h"

namespace everflame {
namespace {

std::string_view NameOfWakerKind(uint64_t kind) {
  switch (kind) {
    case WAKER_TIMER:
      return wakers::kTimer;
    case WAKER_NETWORK:
      return wakers::kNetwork;
    case WAKER_DISK:
      return wakers::kDisk;
    case WAKER_INTERRUPT:
      return wakers::kInterrupt;
    case WAKER_OUTSIDE:
      return wakers::kOutside;
    default:
      return {};
  }
}

std::shared_ptr<RawSample> WhoIs(const TrackedThread& thread, SampleKey key) {
  auto who = std::make_shared<RawSample>(RawSample{.key = std::move(key)});
  thread.Label(*who);
  return who;
}

// A sweep saw the lock while the thread waited, which is surer than a look afterwards. Returns what
// it saw if this is that wait, or only another try at a lock that will never be free.
const AwaitedLock* FindSweptLock(const Record& record, TrackedThread& thread,
                                 const SampleKey& key) {
  AwaitedLock* lock = thread.lock.get();
  if (lock == nullptr || record.wait.blocked_ns == 0) return nullptr;
  const Stack* swept = thread.swept->user.get();
  const bool tries_again =
      lock->is_doomed && swept != nullptr && key.user && key.user->hash == swept->hash;
  lock->is_doomed = tries_again && record.ended.waker == WAKER_TIMER;
  return tries_again || thread.ledger.HasBookedStartOf(record.wait) ? lock : nullptr;
}

}  // namespace

void Recorder::OnTick(const Record& record, ProcessImage& image, TrackedThread& thread) {
  SampleKey key = Capture(record, image, thread);
  thread.ledger.AddTick(key, record.weight, record.time_ns);
  if (rates_.wait_threshold_ns == 0) return;
  culprits_.AddTick(record.who.thread_key, WhoIs(thread, std::move(key)), record.time_ns,
                    record.weight);
}

void Recorder::OnWake(const Record& record, ProcessImage& image, TrackedThread& thread) {
  SampleKey key = Capture(record, image, thread);
  ++wait_samples_;
  thread.ledger.CountStack(key);
  culprits_.AddWaker({WhoIs(thread, std::move(key)), record.who.thread_key, record.woke});
}

// Another process's samples must not tell of one that may yet be left out, or gives only totals.
bool Recorder::MayBeNamedElsewhere(const RawSample& who) const {
  const ProcessFilter::Outcome outcome = filter_.Resolve(who.key.image, who.process, MonotonicNs());
  return outcome.decision == ProcessFilter::Decision::kIncluded && !outcome.GivesOnlyTotals();
}

// Returns the waker if it is a thread, and may be paired with this waiter.
std::optional<Culprits::Waker> Recorder::LabelWithWaker(const Record& record, RawSample& waiter) {
  std::string_view name = NameOfWakerKind(record.ended.waker);
  std::optional<Culprits::Waker> waker =
      culprits_.TakeWaker(record.who.thread_key, record.ended.woken_ns);
  const bool is_local = waker && waker->who->key.image == waiter.key.image;
  if (waker && !is_local && !MayBeNamedElsewhere(*waker->who)) waker.reset();
  if (waker) name = waker->who->key.ThreadName();
  if (!name.empty()) waiter.key.labels.Add(names::kWaker, std::string(name));
  if (waker && !is_local && !MayBeNamedElsewhere(waiter)) waker.reset();
  return waker;
}

void Recorder::OnWait(const Record& record, ProcessImage& image, TrackedThread& thread) {
  SampleAnnotations annotations;
  const std::shared_ptr<RawSample> who =
      WhoIs(thread, Capture(record, image, thread, &annotations));
  SampleKey& key = who->key;
  const AwaitedLock* lock = FindSweptLock(record, thread, key);
  if (lock != nullptr) key.labels = thread.swept->labels;
  ++wait_samples_;
  // It may stand for other waits, whose wakers are unknown.
  if (record.wait.blocked_ns > 0) thread.last_wait = Share(key);
  const std::optional<Culprits::Waker> waker = LabelWithWaker(record, *who);
  // A thread that hands the lock over tells more than an owner at one moment.
  if (lock != nullptr && (lock->is_doomed || !waker || waker->who->key.syscall != SYS_futex)) {
    key.labels.AddAll(lock->owner_labels);
  }
  const auto blocked_weight_ns = static_cast<int64_t>(record.ended.blocked_weight_ns);
  const Culprits::EndedWait wait{.who = who,
                                 .thread_key = record.who.thread_key,
                                 .wait = record.wait,
                                 .weights = {blocked_weight_ns, record.weight - blocked_weight_ns},
                                 .woken_ns = static_cast<int64_t>(record.ended.woken_ns),
                                 .is_on_futex = key.syscall == SYS_futex && !key.compat_syscall,
                                 .lock_id = lock != nullptr ? lock->id : annotations.lock_id};
  thread.ledger.CountStack(key);
  thread.ledger.AddWait(key, wait.wait, wait.weights);
  culprits_.AddWait(wait);
  if (!waker) return;
  const size_t known = batch_.samples.size();
  culprits_.Blame(wait, *waker, batch_.samples);
  new_bytes_ += (batch_.samples.size() - known) * sizeof(RawSample);
}

}  // namespace everflame

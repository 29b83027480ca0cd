// How the recorder takes checkpoints, and the waits that are still going on.
#include <bit>

#include "userspace/collector/record/recorder.h"

namespace everflame {
namespace {

// Null unless the wait may be for a lock whose owner can be read.
std::unique_ptr<AwaitedLock> LockOfSweptWait(const Record& record, const SampleKey& key,
                                             uint64_t lock_id) {
  AwaitedLock lock{
      .id = lock_id, .futex = FutexWait::Of(record, key.hint), .ticket = record.wait_ticket};
  if (lock.futex && lock_id != 0 && lock_id != lock.futex->address) lock.futex.reset();
  const bool is_known = lock.futex || (lock_id != 0 && key.user);
  return is_known ? std::make_unique<AwaitedLock>(std::move(lock)) : nullptr;
}

}  // namespace

void Recorder::WalkNewWait(const Record& record, ProcessImage& image, TrackedThread& thread) {
  const auto still_waits = [&] { return kernel_.StillWaits(record.wait_ticket); };
  if (!still_waits()) return;
  SampleAnnotations annotations;
  const SampleKey key = Capture(record, image, thread, &annotations);
  if (!still_waits()) return;  // Then the wait has ended, and is reported like any other.
  ++swept_samples_;
  thread.ledger.CountStack(key);
  thread.swept = Share(key);
  thread.lock = LockOfSweptWait(record, key, annotations.lock_id);
}

// What cut a stack may have passed, and the thread may never run again to give us another. The
// result counts only if the next checkpoint finds that it still has not.
void Recorder::WalkOldWaitAgain(const Record& record, ProcessImage& image, TrackedThread& thread) {
  const bool is_due = std::has_single_bit(++thread.sweeps_in_wait);
  if (!thread.swept) {
    SampleAnnotations annotations;
    thread.swept = Share(Capture(record, image, thread, &annotations));
    thread.lock = LockOfSweptWait(record, *thread.swept, annotations.lock_id);
  } else if (is_due && thread.swept->user && thread.swept->user->truncated()) {
    SampleKey key = *thread.swept;
    key.user = walker_.WalkWaitingThread(record, image);
    if (!key.user->truncated()) thread.swept = Share(std::move(key));
  }
}

Checkpoint Recorder::CheckpointOf(const Record& record, const TrackedThread& thread) {
  const thread_totals& totals = record.totals;
  Checkpoint checkpoint{.tracked_since_ns = record.tracked_since_ns,
                        .totals = {.cpu_ns = static_cast<int64_t>(totals.cpu_ns),
                                   .blocked_ns = static_cast<int64_t>(totals.blocked_ns),
                                   .runqueue_ns = static_cast<int64_t>(totals.runqueue_ns),
                                   .throttled_ns = static_cast<int64_t>(totals.throttled_ns)},
                        .wait = record.wait,
                        .is_final = record.kind != RECORD_CHECKPOINT || sweep_ == Sweep::kLast,
                        .blocked_unseen_ns = static_cast<int64_t>(totals.blocked_unseen_ns),
                        .unseen = thread.Unseen(record),
                        .all_cpus_sampled = all_cpus_sampled_,
                        .lost_cpu = [this] { return lost_cpu_.Read(); }};
  if (thread.last_wait) checkpoint.last_wait = thread.Named(record, *thread.last_wait);
  return checkpoint;
}

void Recorder::OnCheckpoint(const Record& record, ProcessImage& image, TrackedThread& thread) {
  if (thread.exited) return;
  const bool is_dormant = record.Has(FLAG_SAME_STACK);
  if (!is_dormant) {
    thread.swept.reset();
    thread.lock.reset();
    thread.sweeps_in_wait = 0;
  }
  if (record.wait_ticket != 0) WalkNewWait(record, image, thread);
  if (thread.swept && record.wait.blocked_ns > 0) thread.last_wait = thread.swept;
  Checkpoint checkpoint = CheckpointOf(record, thread);
  if (thread.swept) {
    checkpoint.waiting_in = thread.Named(record, *thread.swept);
    // The freezer can stop a sleeping thread without waking it.
    if (record.Has(FLAG_STOPPED)) checkpoint.waiting_in->hint = WaitHint::kStopped;
  }
  LockSweep::Waiter waiter{.thread = &thread,
                           .checkpoint = std::move(checkpoint),
                           .is_dormant = is_dormant,
                           .is_exiting = record.Has(FLAG_EXITING),
                           .ends_batch = sweep_ != Sweep::kWithinBatch};
  if (thread.lock && !lock_sweep_.is_full()) {
    lock_sweep_.Add(record.who.thread_key, std::move(waiter));
  } else {
    if (thread.lock) ++context_.session.discarded["lock_waiters_over_limit"];
    Book(waiter);
  }
  if (is_dormant) WalkOldWaitAgain(record, image, thread);
}

void Recorder::Book(const LockSweep::Waiter& waiter) {
  TrackedThread& thread = *waiter.thread;
  const Checkpoint& checkpoint = waiter.checkpoint;
  if (waiter.ends_batch) {
    thread.ledger.Settle(checkpoint, rates_, OutputOf(thread));
    if (!waiter.is_exiting) thread.ForgetThePast(waiter.is_dormant);
  } else if (checkpoint.waiting_in) {
    thread.ledger.AddWaitInProgress(*checkpoint.waiting_in, checkpoint.wait);
  }
}

void Recorder::EndSweep() {
  lock_sweep_.Finish(threads_, kernel_, [&](const LockSweep::Waiter& waiter) { Book(waiter); });
}

}  // namespace everflame

#include "userspace/collector/record/culprits.h"

#include <sys/syscall.h>

#include <algorithm>
#include <cmath>

#include "userspace/profile/names.h"

namespace everflame {
namespace {

// Those who wait at one place for a lock that is not known are taken to wait for the same one.
uint64_t LockOf(const RawSample& waiter, uint64_t lock_id) {
  return lock_id != 0 || !waiter.key.user ? lock_id : waiter.key.user->hash;
}

// A signal, or the exit of the waiter's own process, ends a wait without being what it was for.
bool OnlyInterrupts(const Culprits::EndedWait& wait, const Culprits::Waker& waker) {
  const SampleKey& key = waker.who->key;
  return (wait.lock_id != 0 && waker.woke.futex == 0) || key.syscall == SYS_kill ||
         key.syscall == SYS_tgkill ||
         (key.syscall == SYS_exit_group && key.image == wait.who->key.image);
}

}  // namespace

void Culprits::AddTick(uint64_t thread_key, Who who, int64_t time_ns, int64_t weight_ns) {
  threads_[thread_key].Add(
      {std::move(who), TimePart::kCpu, time_ns, time_ns, static_cast<double>(weight_ns)}, random_);
}

std::optional<Culprits::Waker> Culprits::TakeWaker(uint64_t woken_key, uint64_t woken_ns) {
  auto node = wakers_.extract(woken_key);
  if (!node || node.mapped().woke.woken_ns != woken_ns) return std::nullopt;
  return std::move(node.mapped());
}

void Culprits::AddWait(const EndedWait& wait) {
  const int64_t least_ns = (wait.weights.blocked_ns + wait.weights.runqueue_ns) / 100;
  for (const WaitPart& part : PartsOfWait(wait.wait, wait.weights)) {
    if (part.weight_ns <= least_ns) continue;
    const bool is_blocked = part.part == TimePart::kBlocked;
    threads_[wait.thread_key].Add(
        {wait.who, part.part, part.start_ns, part.start_ns + part.length_ns,
         static_cast<double>(part.weight_ns), is_blocked ? wait.woken_ns : 0,
         is_blocked ? wait.lock_id : 0},
        random_);
  }
}

// The waker of a lock's waiter is only its last holder. If the lock was handed to it during the
// wait, the time before that belongs to the earlier holders.
std::vector<Doing> Culprits::FindDoings(const EndedWait& wait, const Waker& waker,
                                        int64_t& held_ns) {
  const int64_t start_ns = held_ns = wait.wait.start_ns();
  // A mutex is its futex, so there even a wait without a stack is known to be for another lock.
  const bool was_elsewhere = wait.lock_id != 0 && wait.lock_id == waker.woke.futex &&
                             wait.lock_id != waker.woke.handed_futex;
  const auto handed_ns = was_elsewhere ? 0 : static_cast<int64_t>(waker.woke.handed_ns);
  const RecentPast& own = threads_[waker.thread_key];
  std::vector<Doing> doings;
  if (!wait.is_on_futex) {
    own.Collect(start_ns, wait.woken_ns, doings);
    return doings;
  }

  const uint64_t image = wait.who->key.image;
  const Doing* own_wait = handed_ns > start_ns ? own.FindWait(handed_ns) : nullptr;
  const bool was_handed = handed_ns > start_ns && (!own_wait || own_wait->lock_id == wait.lock_id);
  const uint64_t lock = LockOf(*wait.who, wait.lock_id);
  const auto earlier =
      locks_.find({image, was_handed && own_wait ? LockOf(*own_wait->who, wait.lock_id) : lock});
  if (was_handed) held_ns = handed_ns;
  if (earlier != locks_.end() && (was_handed || wait.lock_id != 0)) {
    held_ns = std::max(held_ns, earlier->second.released_ns);
    earlier->second.past.Collect(start_ns, held_ns, doings);
  }
  if (was_handed && !own_wait && doings.empty()) {
    const auto giver = threads_.find(waker.woke.giver_key);
    const auto given_ns = static_cast<int64_t>(waker.woke.giver_handed_ns);
    if (giver != threads_.end() && giver->first != wait.thread_key) {
      giver->second.Collect(std::max(start_ns, given_ns), held_ns, doings);
    }
    // Its samples must not tell of another process, which may be one that is left out.
    std::erase_if(doings, [&](const Doing& doing) { return doing.who->key.image != image; });
  }

  own.Collect(held_ns, wait.woken_ns, doings);
  const auto awaits_same_lock = [&](const Doing& doing) {
    return doing.part == TimePart::kBlocked && LockOf(*doing.who, doing.lock_id) == lock;
  };
  std::erase_if(doings, awaits_same_lock);

  // The next waiter needs all of it, also what came from a lock that seemed to be another.
  Holders& holders = locks_[{image, lock}];
  for (const Doing& doing : doings) {
    if (doing.start_ns >= holders.released_ns) holders.past.Add(doing, random_);
  }
  holders.released_ns = wait.woken_ns;
  return doings;
}

// Draws them by weight, at even steps from a random start.
void Culprits::KeepAtMost(size_t count, std::vector<Doing>& doings) {
  if (doings.size() <= count) return;
  double step = 0;
  for (const Doing& doing : doings) step += doing.weight_ns / static_cast<double>(count);
  double reached = std::uniform_real_distribution<double>()(random_);
  for (Doing& doing : doings) {
    const double before = std::exchange(reached, reached + doing.weight_ns / step);
    doing.weight_ns = (std::floor(reached) - std::floor(before)) * step;
  }
  std::erase_if(doings, [](const Doing& doing) { return doing.weight_ns == 0; });
}

void Culprits::Blame(const EndedWait& wait, const Waker& waker, std::vector<RawSample>& samples) {
  const int64_t blocked_ns = wait.wait.blocked_ns;
  if (blocked_ns <= 0 || wait.weights.blocked_ns <= 0) return;
  const bool is_long = blocked_ns >= kShortestKeptWaitNs;
  const double factor =
      static_cast<double>(wait.weights.blocked_ns) / static_cast<double>(blocked_ns);
  const auto add = [&](std::string_view type, const Doing& doing) {
    RawSample& sample = samples.emplace_back(*doing.who);
    sample.key.labels = {};
    sample.amount = std::llround(doing.weight_ns * factor);
    sample.amount_type = type;
    sample.amount_part = doing.part;
    sample.waiter = wait.who;
    if (!keeps_all_moments_ && !is_long) return;
    sample.moments = {{doing.part, true, doing.start_ns, doing.end_ns - doing.start_ns,
                       keeps_all_moments_ ? sample.amount : std::llround(doing.weight_ns)}};
  };
  const int64_t start_ns = wait.wait.start_ns();
  add(names::kWakeup, {waker.who, TimePart::kCpu, start_ns, start_ns + blocked_ns,
                       static_cast<double>(blocked_ns)});
  if (OnlyInterrupts(wait, waker)) return;
  int64_t held_ns = 0;
  std::vector<Doing> doings = FindDoings(wait, waker, held_ns);
  // At a random moment of the wait. This finds the holder even if none of its doings got a stack.
  if (std::uniform_int_distribution<int64_t>(0, blocked_ns - 1)(random_) < held_ns - start_ns) {
    samples.back().key.labels.Add(names::kHandOver, "true");
  }
  KeepAtMost(is_long ? 6 : 2, doings);
  for (const Doing& doing : doings) add(names::kCulprit, doing);
}

void Culprits::ForgetBefore(int64_t time_ns) {
  absl::erase_if(wakers_, [&](const auto& item) {
    return static_cast<int64_t>(item.second.woke.woken_ns) < time_ns;
  });
  absl::erase_if(threads_, [&](auto& item) {
    item.second.ForgetBefore(time_ns);
    return item.second.empty();
  });
  absl::erase_if(locks_, [&](auto& item) {
    item.second.past.ForgetBefore(time_ns);
    return item.second.past.empty();
  });
}

}  // namespace everflame

#include "userspace/collector/record/lock_sweep.h"

#include <algorithm>

#include "userspace/profile/names.h"

namespace everflame {
namespace {

// Some programs wait on their own mutex until another thread unlocks it.
constexpr int64_t kShortestOwnDeadlockNs = kSecond / 2;

LockOwner ReadOwner(const TrackedThread& thread) {
  const AwaitedLock& lock = *thread.lock;
  if (!lock.futex) {
    for (Runtime* runtime : thread.image().runtimes()) {
      const LockOwner owner = runtime->FindLockOwner(thread.inner_tid(), *thread.swept->user);
      if (owner.inner_tid != 0) return owner;
    }
    return {};
  }
  // A file's variables are its process's alone.
  if (lock.futex->may_cross_namespaces && !thread.swept->labels.lock_variable().file) return {};
  const uint32_t tid = ReadMutexOwner(thread.image().memory(), *lock.futex);
  // The kernel makes a waiter the owner of such a mutex before it runs.
  if (tid == thread.inner_tid() && lock.futex->inherits_priority) return {};
  return {tid, lock.futex->is_timed};
}

}  // namespace

std::optional<LockSweep::Waiter> LockSweep::Take(uint64_t thread_key) {
  auto node = waiters_.extract(thread_key);
  return node ? std::optional(std::move(node.mapped())) : std::nullopt;
}

LockSweep::Edges LockSweep::ReadEdges(const Threads& threads, const KernelControl& kernel,
                                      absl::flat_hash_set<uint64_t>& changed_images) {
  Edges edges;
  absl::flat_hash_map<std::pair<uint64_t, uint32_t>, Keys> by_owner;
  for (auto& [key, waiter] : waiters_) {
    const LockOwner lock = ReadOwner(*waiter.thread);
    if (lock.inner_tid == 0) continue;
    AwaitedLock& known = *waiter.thread->lock;
    if (std::exchange(known.owner_inner_tid, lock.inner_tid) != lock.inner_tid && known.is_doomed) {
      changed_images.insert(waiter.thread->image().id());
    }
    edges[key] = {.waiter = &waiter, .lock = lock};
    by_owner[{waiter.thread->image().id(), lock.inner_tid}].push_back(key);
  }
  if (edges.empty()) return edges;
  for (auto& [key, edge] : edges) {
    const uint32_t ticket = edge.waiter->thread->lock->ticket;
    edge.was_blocked = ticket != 0 && kernel.StillWaits(ticket);
  }
  for (const auto& [key, thread] : threads) {
    const auto waiting = by_owner.find(std::pair(thread.image().id(), thread.inner_tid()));
    if (waiting == by_owner.end() || thread.exited) continue;
    for (const uint64_t waiter_key : waiting->second) {
      edges[waiter_key].owner_key = key;
      edges[waiter_key].owner = &thread;
    }
  }
  absl::erase_if(edges, [](const auto& item) {
    const Edge& edge = item.second;
    return edge.owner == nullptr || (!edge.was_blocked && !edge.waiter->is_dormant);
  });
  return edges;
}

// The ticket of an old wait may have made room for others. Then it takes the next sweep to show
// that the thread was still blocked.
bool LockSweep::Confirm(const Edges& edges, Keys cycle,
                        absl::flat_hash_map<Keys, Keys>& unproven) const {
  if (cycle.size() == 1 &&
      edges.at(cycle[0]).waiter->checkpoint.wait.blocked_ns < kShortestOwnDeadlockNs) {
    return false;
  }
  std::ranges::sort(cycle);
  Keys doubtful = cycle;
  std::erase_if(doubtful, [&](uint64_t key) { return edges.at(key).was_blocked; });
  if (doubtful.empty()) return true;
  const auto before = unproven_.find(cycle);
  unproven.emplace(std::move(cycle), std::move(doubtful));
  return before != unproven_.end() && std::ranges::all_of(before->second, [&](uint64_t key) {
           return edges.at(key).waiter->is_dormant;
         });
}

// Each thread waits for one other, so a path from it ends, joins an earlier one, or meets itself.
void LockSweep::FindDeadlocks(Edges& edges) {
  absl::flat_hash_map<Keys, Keys> unproven;
  uint64_t paths = 0;
  for (auto start = edges.begin(); start != edges.end(); ++start) {
    ++paths;
    Keys path;
    auto at = start;
    for (; at != edges.end() && at->second.path == 0 && !at->second.lock.wait_is_timed;
         at = edges.find(at->second.owner_key)) {
      at->second.path = paths;
      path.push_back(at->first);
    }
    if (at == edges.end()) continue;
    if (at->second.path == paths) {
      const Keys cycle(std::ranges::find(path, at->first), path.end());
      if (!Confirm(edges, cycle, unproven)) continue;
      for (const uint64_t key : cycle) edges.at(key).is_in_deadlock = true;
    } else if (!at->second.is_doomed) {
      continue;
    }
    for (const uint64_t key : path) edges.at(key).is_doomed = true;
  }
  unproven_ = std::move(unproven);
}

void LockSweep::Finish(const Threads& threads, const KernelControl& kernel,
                       absl::FunctionRef<void(const Waiter&)> take) {
  if (waiters_.empty()) return;
  absl::flat_hash_set<uint64_t> changed_images;
  Edges edges = ReadEdges(threads, kernel, changed_images);
  for (auto& [key, waiter] : waiters_) {
    // A deadlock stays one if an owner can no longer be read, as long as nothing is seen to move.
    AwaitedLock& lock = *waiter.thread->lock;
    const auto edge = edges.find(key);
    const bool owner_waits = edge == edges.end() || waiters_.contains(edge->second.owner_key);
    lock.is_doomed = lock.is_doomed && waiter.is_dormant && owner_waits &&
                     !changed_images.contains(waiter.thread->image().id());
    if (!lock.is_doomed) lock.owner_labels = {};
  }
  FindDeadlocks(edges);
  for (const auto& [key, edge] : edges) {
    AwaitedLock& lock = *edge.waiter->thread->lock;
    if (lock.is_doomed && !edge.is_doomed) continue;
    SampleLabels& labels = lock.owner_labels = {};
    labels.Add(names::kHolder, std::string(edge.owner->name()));
    labels.Add(names::kHolderTid, std::to_string(edge.owner->tid()));
    if (edge.is_in_deadlock) labels.Add(names::kDeadlock, "true");
    lock.is_doomed = edge.is_doomed;
  }
  for (auto& [key, waiter] : std::exchange(waiters_, {})) {
    if (auto& wait = waiter.checkpoint.waiting_in) {
      wait->labels.AddAll(waiter.thread->lock->owner_labels);
    }
    take(waiter);
  }
}

}  // namespace everflame

#include "userspace/runtime/hotspot/locks/java_locks.h"

#include <absl/hash/hash.h>

#include <algorithm>

#include "userspace/runtime/hotspot/jvm.h"
#include "userspace/unwind/file_code.h"

namespace everflame::hotspot {
namespace {

constexpr uint64_t kMaxScannedBytes = 4096;

using Words = absl::InlinedVector<uint64_t, 128>;

// From `start` to `end`, without pointers into the stack itself.
Words WordsOf(const Record& record, uint64_t start, uint64_t end) {
  constexpr uint64_t kNearBytes = 16 << 10;
  Words words;
  for (uint64_t at = start; at < end && at - start < kMaxScannedBytes; at += sizeof(uint64_t)) {
    const uint64_t word = record.user_stack.ReadWord(at).value_or(0);
    if (word != 0 && word - record.registers.sp() > kNearBytes) words.push_back(word);
  }
  return words;
}

// Each frame on the way to the wait keeps the lock at hand, while a lock that earlier calls have
// left behind is in a few unused slots. So this is the lock that is there most often, and at least
// `least` times. 0 if there is none, or a tie.
uint64_t MostFrequent(Words words, ptrdiff_t least, absl::FunctionRef<bool(uint64_t)> is_lock) {
  std::ranges::sort(words);
  absl::InlinedVector<std::pair<ptrdiff_t, uint64_t>, 32> counted;
  for (auto run = words.begin(); run != words.end();) {
    const auto end = std::upper_bound(run, words.end(), *run);
    if (end - run >= least) counted.emplace_back(end - run, *run);
    run = end;
  }
  std::ranges::sort(counted, std::greater());
  std::pair<ptrdiff_t, uint64_t> best;
  for (const auto& [count, word] : counted) {
    if (count < best.first) break;
    if (!is_lock(word)) continue;
    if (best.first != 0) return 0;
    best = {count, word};
  }
  return best.second;
}

size_t HashOfSite(const Frame& site) {
  return absl::HashOf(static_cast<const NamedCode&>(*site.code).name, site.position);
}

}  // namespace

JavaLocks::JavaLocks(const Vm& vm, JavaThreads& threads, const uint64_t& drain)
    : vm_(vm),
      threads_(threads),
      drain_(drain),
      pending_monitor_(vm.structs.Find(
          {"JavaThread::_current_pending_monitor", "Thread::_current_pending_monitor"})),
      list_(vm),
      owners_(vm) {}

bool JavaLocks::Open() {
  if (!objects_ && threads_.heap() != nullptr) objects_.emplace(vm_, *threads_.heap(), drain_);
  return objects_.has_value();
}

void JavaLocks::ReleaseMemory() {
  objects_.reset();
  owners_.ReleaseMemory();
  paths_ = {};
  classes_by_site_ = {};
}

void JavaLocks::Remember(const Frame& site, const std::string& name) {
  constexpr size_t kMaxSites = 512;
  if (name.empty()) return;
  if (classes_by_site_.size() == kMaxSites) classes_by_site_.clear();
  std::string& known = classes_by_site_.try_emplace(HashOfSite(site), name).first->second;
  if (known != name) known.clear();
}

std::string JavaLocks::Recall(const Frame& site) const {
  const auto known = classes_by_site_.find(HashOfSite(site));
  return known == classes_by_site_.end() ? "" : known->second;
}

uint64_t JavaLocks::ReadPendingMonitor(uint32_t inner_tid) {
  const std::optional<ListedThread> thread = threads_.Find(inner_tid, drain_);
  return thread ? pending_monitor_.Read(vm_.memory, thread->address).value_or(0) : 0;
}

JavaHeap::Reference JavaLocks::ReadParkBlocker(uint32_t inner_tid) {
  const std::optional<ListedThread> thread = threads_.Find(inner_tid, drain_);
  return thread ? threads_.heap()->ReadParkBlocker(thread->address) : JavaHeap::Reference();
}

JavaLocks::Lock JavaLocks::OfWaitingThread(uint32_t inner_tid, const Stack& stack,
                                           const JavaWait& wait) {
  if (!Open()) return {.name = std::string(wait.lock_class)};
  if (wait.kind == JavaWait::Kind::kParkedLock) {
    const uint64_t blocker = ReadParkBlocker(inner_tid).object;
    const std::string_view lock_class = objects_->FindSynchronizer(blocker);
    if (lock_class.empty()) return {.name = std::string(wait.lock_class)};
    return {blocker, std::string(lock_class)};
  }
  const uint64_t monitor = ReadPendingMonitor(inner_tid);
  if (monitor == 0) return {};
  Lock lock{monitor, objects_->NameOf(objects_->ReadMonitor(monitor))};
  Remember(stack.frames[wait.frame], lock.name);
  return lock;
}

// The JVM's functions keep it in at least two slots, which are always the same on one path through
// them. Knowing those leaves out what earlier calls have left behind, and spares reads.
uint64_t JavaLocks::LocateMonitor(const Record& record, std::span<const Frame> path,
                                  uint64_t java_sp) {
  constexpr ptrdiff_t kLeastCopies = 2;
  constexpr size_t kMaxPaths = 128;
  constexpr uint64_t kMissesInARow = 16;
  const uint64_t sp = record.registers.sp();
  size_t hash = java_sp - sp;
  for (const Frame& frame : path) hash = absl::HashOf(hash, frame.position);
  if (paths_.size() == kMaxPaths) paths_.clear();
  auto& [slots, misses] = paths_[hash];
  // Most paths lead to other waits, such as those for a safepoint.
  if (misses >= kMissesInARow && ++misses % kMissesInARow != 0) return 0;
  const auto word_at = [&](uint64_t offset) {
    return record.user_stack.ReadWord(sp + offset).value_or(0);
  };
  const auto is_monitor = [&](uint64_t word) { return objects_->FindMonitor(word).object != 0; };

  Words known;
  for (const uint16_t offset : slots) known.push_back(word_at(offset));
  if (!known.empty() && std::ranges::count(known, known[0]) == std::ssize(known)) return known[0];
  uint64_t monitor = MostFrequent(std::move(known), kLeastCopies, is_monitor);
  if (monitor == 0) {
    monitor = MostFrequent(WordsOf(record, sp, java_sp), kLeastCopies, is_monitor);
    slots.clear();
    for (uint16_t offset = 0; monitor != 0 && offset < std::min(java_sp - sp, kMaxScannedBytes);
         offset += sizeof(uint64_t)) {
      slots.push_back(offset);
    }
  }
  std::erase_if(slots, [&](uint16_t offset) { return word_at(offset) != monitor; });
  misses = monitor != 0 ? 0 : misses + 1;
  return monitor;
}

JavaLocks::Lock JavaLocks::FindMonitor(const Record& record, const Stack& stack,
                                       const JavaWait& wait, uint64_t java_sp, uint64_t end) {
  const Frame& site = stack.frames[wait.frame];
  const uint64_t address =
      LocateMonitor(record, std::span(stack.frames).first(wait.frame), java_sp);
  // By now the monitor may serve another object. The method's frame has the right one, though only
  // at the address that it had then.
  const LockObjects::Monitor monitor = objects_->FindMonitor(address);
  const auto is_object = [&](uint64_t word) {
    const JavaHeap& heap = *threads_.heap();
    return word == monitor.object || heap.Expand(word) == monitor.object ||
           heap.Expand(word >> 32) == monitor.object;
  };
  std::string name = objects_->NameOf(monitor);
  if (!name.empty() &&
      std::ranges::any_of(WordsOf(record, record.registers.sp(), end), is_object)) {
    Remember(site, name);
    return {address, std::move(name)};
  }
  return {address, Recall(site)};
}

JavaLocks::Lock JavaLocks::FindSynchronizer(const Record& record, const JavaWait& wait,
                                            uint64_t java_sp, uint64_t end) {
  const auto is_lock = [&](uint64_t word) {
    const std::string_view lock_class = objects_->FindSynchronizer(word);
    return !lock_class.empty() && (wait.lock_class.empty() || lock_class == wait.lock_class);
  };
  const Words words = WordsOf(record, java_sp, end);
  uint64_t address = MostFrequent(words, 1, is_lock);
  if (address == 0) {
    Words expanded = words;
    for (const uint64_t word : words) {
      for (const uint64_t half : {word, word >> 32})
        expanded.push_back(threads_.heap()->Expand(half));
    }
    address = MostFrequent(std::move(expanded), 1, is_lock);
  }
  return {address,
          std::string(address != 0 ? objects_->FindSynchronizer(address) : wait.lock_class)};
}

JavaLocks::Lock JavaLocks::OfEndedWait(const Record& record, const Stack& stack,
                                       const JavaWait& wait, Places places) {
  if (wait.kind == JavaWait::Kind::kForNotify) return {};
  const auto caller =
      std::ranges::upper_bound(places, wait.frame, {}, &JavaUnwinder::Place::first_frame);
  if (caller == places.begin() || caller == places.end() || !Open())
    return {.name = std::string(wait.lock_class)};
  const auto [java_sp, native_frames] = places.front();
  if (wait.kind == JavaWait::Kind::kParkedLock) {
    return FindSynchronizer(record, wait, java_sp, caller->sp);
  }
  // A native method may wait for a lock of its own.
  const Code* callee = native_frames == 0 ? nullptr : stack.frames[native_frames - 1].code;
  const bool is_in_vm = callee != nullptr && callee->kind() == Code::Kind::kFile &&
                        IsLibJvm(static_cast<const FileCode*>(callee)->path);
  return is_in_vm ? FindMonitor(record, stack, wait, java_sp, caller->sp) : Lock();
}

uint32_t JavaLocks::FindOwner(uint32_t inner_tid, const JavaWait& wait) {
  if (wait.kind == JavaWait::Kind::kOther || !Open()) return 0;
  if (wait.kind != JavaWait::Kind::kParkedLock) {
    const uint64_t monitor = ReadPendingMonitor(inner_tid);
    return monitor == 0 ? 0 : owners_.Find(monitor, objects_->ReadMonitor(monitor).object, drain_);
  }
  const JavaHeap::Reference blocker = ReadParkBlocker(inner_tid);
  const uint64_t owner = blocker.may_be_stale ? 0 : objects_->ReadOwner(blocker.object);
  const std::optional<ListedThread> thread = owner != 0 ? list_.Read(owner) : std::nullopt;
  const std::optional<ListedThread> listed =
      thread ? threads_.Find(thread->tid, drain_) : std::nullopt;
  return listed && listed->address == owner ? listed->tid : 0;
}

}  // namespace everflame::hotspot

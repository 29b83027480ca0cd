#include "userspace/runtime/hotspot/threads/java_threads.h"

#include <utility>

namespace everflame::hotspot {
namespace {

constexpr size_t kKernelNameBytes = 15;
// Names are remembered for this many threads: the newest, since older ones have been described. A
// JVM can have tens of thousands.
constexpr size_t kMaxRemembered = 512;

// From JDK 26, the kernel gets both ends of a longer name, such as "C2 Comp..hread0".
constexpr size_t kShortenedHeadBytes = 7;
constexpr std::string_view kShortenedGap = "..";

bool IsShortened(std::string_view kernel_name) {
  return kernel_name.size() == kKernelNameBytes &&
         kernel_name.substr(kShortenedHeadBytes).starts_with(kShortenedGap);
}

}  // namespace

bool KernelAgrees(std::string_view name, std::string_view kernel_name) {
  if (name.substr(0, kKernelNameBytes) == kernel_name) return true;
  return name.size() > kKernelNameBytes && IsShortened(kernel_name) &&
         name.starts_with(kernel_name.substr(0, kShortenedHeadBytes)) &&
         name.ends_with(kernel_name.substr(kShortenedHeadBytes + kShortenedGap.size()));
}

std::optional<ThreadRole> RoleOfVmThread(std::string_view name) {
  using enum ThreadRole;
  // Beginnings of names, of at most the 15 bytes that the kernel keeps.
  constexpr std::pair<std::string_view, ThreadRole> kRoles[] = {{"GC Thread#", kCollector},
                                                                {"GC task thread", kCollector},
                                                                {"ParGC ", kCollector},
                                                                {"Gang worker#", kCollector},
                                                                {"G1 ", kCollector},
                                                                {"CMS ", kCollector},
                                                                {"Concurrent Mark", kCollector},
                                                                {"Shenandoah ", kCollector},
                                                                {"ShenControl", kCollector},
                                                                {"ShenRegulator", kCollector},
                                                                {"ShenUncommit", kCollector},
                                                                {"ShenWorker#", kCollector},
                                                                {"ZDirector", kCollector},
                                                                {"ZDriver", kCollector},
                                                                {"ZStat", kCollector},
                                                                {"ZUn", kCollector},
                                                                {"ZWorker", kCollector},
                                                                {"XDirector", kCollector},
                                                                {"XDriver", kCollector},
                                                                {"XStat", kCollector},
                                                                {"XUn", kCollector},
                                                                {"XWorker", kCollector},
                                                                {"StrDedup", kCollector},
                                                                {"StringDedup", kCollector},
                                                                {"String Dedup", kCollector},
                                                                {"C1 Compiler", kCompiler},
                                                                {"C2 Compiler", kCompiler},
                                                                {"JVMCI", kCompiler},
                                                                {"Sweeper thread", kCompiler},
                                                                {"VM Thread", kVm},
                                                                {"VM Periodic", kVm},
                                                                {"RuntimeWorker", kVm},
                                                                {"Safepoint Clean", kVm},
                                                                {"AsyncLog", kVm},
                                                                {"JFR ", kVm},
                                                                {"Native Heap Tri", kVm},
                                                                {"ArchiveWorker", kVm}};
  const size_t known_bytes = IsShortened(name) ? kShortenedHeadBytes : kKernelNameBytes;
  for (const auto& [beginning, role] : kRoles) {
    if (name.starts_with(beginning.substr(0, known_bytes))) return role;
  }
  return std::nullopt;
}

std::optional<ListedThread> JavaThreads::Find(uint32_t inner_tid, uint64_t drain) {
  if (const auto known = addresses_.find(inner_tid); known != addresses_.end()) {
    const std::optional<ListedThread> thread = list_.Read(known->second);
    if (thread && thread->tid == inner_tid) return thread;
  }
  if (searched_in_drain_ == drain) return std::nullopt;
  searched_in_drain_ = drain;
  if (!knows_older_threads_ || addresses_.size() > ThreadList::kMaxThreads) addresses_.clear();
  std::optional<ListedThread> found;
  uint64_t oldest_vtable = 0;
  bool met_known = false;
  const bool saw_all = list_.ForEach([&](const ListedThread& thread) {
    met_known = std::exchange(addresses_[thread.tid], thread.address) == thread.address;
    oldest_vtable = thread.vtable;
    if (thread.tid == inner_tid) found = thread;
    return !met_known;
  });
  // The oldest is the main thread or the reference handler.
  if (saw_all && plain_vtable_ == 0) plain_vtable_ = oldest_vtable;
  knows_older_threads_ = (saw_all || met_known) && plain_vtable_ != 0;
  return found;
}

const JavaHeap* JavaThreads::heap() {
  if (absl::IsUnavailable(heap_.status())) heap_ = JavaHeap::Open(vm_);
  return heap_.ok() ? &*heap_ : nullptr;
}

std::optional<JavaHeap::Name> JavaThreads::ReadRawName(uint64_t address) {
  return heap() != nullptr ? heap_->ReadThreadName(address) : std::nullopt;
}

// Its text is empty if it is in doubt.
JavaHeap::Name JavaThreads::ReadName(uint64_t address, std::string_view kernel_name) {
  const std::optional<JavaHeap::Name> name = ReadRawName(address);
  if (!name) return {};
  if (KernelAgrees(name->text, kernel_name)) return *name;
  // The kernel is not told the name of an attached thread, nor one that another thread gave.
  if (name->may_be_stale) return name->text == "main" ? *name : JavaHeap::Name();
  const std::optional<JavaHeap::Name> again = ReadRawName(address);
  return again && again->text == name->text ? *name : JavaHeap::Name();
}

JavaThreads::Description JavaThreads::DescribeListed(const ListedThread& thread, std::string name,
                                                     std::string_view kernel_name) const {
  ThreadRole role = ThreadRole::kApplication;
  const std::string_view known_as = name.empty() ? kernel_name : name;
  if (plain_vtable_ != 0 && thread.vtable != plain_vtable_) {
    // Without a name it may have just ended, and then its object is no longer what it was.
    role = RoleOfVmThread(known_as).value_or(name.empty() ? role : ThreadRole::kVm);
  } else if (known_as == "Signal Dispatcher" || KernelAgrees("Signal Dispatcher", known_as) ||
             known_as == "Attach Listener") {
    role = ThreadRole::kVm;
  }
  return {.name = std::move(name), .role = role};
}

std::optional<JavaThreads::Description> JavaThreads::DescribeNewcomer(const ListedThread& thread) {
  std::optional<JavaHeap::Name> name = ReadRawName(thread.address);
  if (!name) return std::nullopt;
  return DescribeListed(thread, std::move(name->text), {});
}

void JavaThreads::SurveyNewcomers() {
  if (plain_vtable_ == 0) return;
  const size_t most = std::min(surveyed_.size() + kMaxRemembered, ThreadList::kMaxThreads);
  list_.ForEach([&](const ListedThread& thread) {
    if (surveyed_.contains(thread.tid) || surveyed_.size() >= most) return false;
    const std::optional<Description> description = DescribeNewcomer(thread);
    if (description) surveyed_[thread.tid] = *description;
    return description.has_value();
  });
}

void JavaThreads::Survey(std::span<const ListedThread> all) {
  if (plain_vtable_ == 0) return;
  absl::flat_hash_map<uint32_t, Description> living;
  addresses_.clear();
  for (const ListedThread& thread : all) {
    addresses_[thread.tid] = thread.address;
    if (addresses_.size() > kMaxRemembered) continue;
    if (const auto known = surveyed_.find(thread.tid); known != surveyed_.end()) {
      living.insert(*known);
    } else if (std::optional<Description> description = DescribeNewcomer(thread)) {
      living[thread.tid] = *std::move(description);
    }
  }
  knows_older_threads_ = true;
  surveyed_before_ = std::exchange(surveyed_, std::move(living));
  absl::erase_if(surveyed_before_,
                 [&](const auto& item) { return addresses_.contains(item.first); });
  surveyed_before_.rehash(0);
  absl::erase_if(confirmed_, [&](const auto& item) { return !addresses_.contains(item.first); });
}

std::optional<JavaThreads::Description> JavaThreads::Recall(uint32_t inner_tid,
                                                            std::string_view kernel_name) const {
  for (const auto* survey : {&surveyed_, &surveyed_before_}) {
    const auto found = survey->find(inner_tid);
    if (found != survey->end() && KernelAgrees(found->second.name, kernel_name))
      return found->second;
  }
  return std::nullopt;
}

std::optional<JavaThreads::Description> JavaThreads::Describe(uint32_t inner_tid,
                                                              std::string_view kernel_name,
                                                              uint64_t drain) {
  if (const auto known = confirmed_.find(inner_tid); known != confirmed_.end()) {
    if (heap_->LeadsToSameName(known->second.trail)) return known->second.description;
    confirmed_.erase(known);
  }
  const std::optional<ListedThread> thread = Find(inner_tid, drain);
  if (!thread) return Recall(inner_tid, kernel_name);
  JavaHeap::Name name = ReadName(thread->address, kernel_name);
  Description live = DescribeListed(*thread, std::move(name.text), kernel_name);
  if (live.name.empty()) return Recall(inner_tid, kernel_name).value_or(live);
  if (name.trail && plain_vtable_ != 0 && confirmed_.size() < kMaxRemembered) {
    confirmed_.emplace(inner_tid, Confirmed{*name.trail, live});
  }
  if (const auto known = surveyed_.find(inner_tid); known != surveyed_.end()) known->second = live;
  return live;
}

}  // namespace everflame::hotspot

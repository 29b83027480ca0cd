#pragma once

#include "userspace/runtime/hotspot/threads/java_heap.h"
#include "userspace/runtime/hotspot/threads/thread_list.h"

namespace everflame::hotspot {

enum class ThreadRole : uint8_t { kApplication, kCollector, kCompiler, kVm };

// Whether `kernel_name` is what a JVM tells the kernel about a thread with this Java name.
bool KernelAgrees(std::string_view name, std::string_view kernel_name);

// The role of a thread that the JVM runs for itself. Nothing if the JVM gives no such name.
std::optional<ThreadRole> RoleOfVmThread(std::string_view name);

// Says who a JVM's threads are.
class JavaThreads {
 public:
  struct Description {
    std::string name;  // Empty if it cannot be read just now.
    ThreadRole role = ThreadRole::kApplication;
  };

  // `vm` must outlive this.
  explicit JavaThreads(const Vm& vm) : vm_(vm), list_(vm) {}

  // Nothing unless the thread is in the JVM's list, which is searched whole once in each `drain`.
  // `kernel_name` vouches for a name that was read through a doubtful reference.
  std::optional<Description> Describe(uint32_t inner_tid, std::string_view kernel_name,
                                      uint64_t drain);

  std::optional<ListedThread> Find(uint32_t inner_tid, uint64_t drain);
  // Null if it cannot be read, or not yet.
  const JavaHeap* heap();

  // Notes the names of new threads. Some have their first sample only as they or the JVM end.
  void SurveyNewcomers();
  // The same for the whole list, newest first. It also forgets the threads that have ended, and
  // makes up for what a short search has missed.
  void Survey(std::span<const ListedThread> all);

 private:
  struct Confirmed {
    JavaHeap::NameTrail trail;
    Description description;
  };

  Description DescribeListed(const ListedThread& thread, std::string name,
                             std::string_view kernel_name) const;
  std::optional<Description> DescribeNewcomer(const ListedThread& thread);
  std::optional<Description> Recall(uint32_t inner_tid, std::string_view kernel_name) const;
  std::optional<JavaHeap::Name> ReadRawName(uint64_t address);
  JavaHeap::Name ReadName(uint64_t address, std::string_view kernel_name);

  const Vm& vm_;
  const ThreadList list_;
  absl::StatusOr<JavaHeap> heap_ = absl::UnavailableError("not opened yet");
  absl::flat_hash_map<uint32_t, uint64_t> addresses_;  // By tid. They may be out of date.
  // By tid: the last survey, and the one before for the threads that have ended since.
  absl::flat_hash_map<uint32_t, Description> surveyed_, surveyed_before_;
  // By tid. Most names never change, and checking that takes one read in place of a dozen.
  absl::flat_hash_map<uint32_t, Confirmed> confirmed_;
  std::optional<uint64_t> searched_in_drain_;
  bool knows_older_threads_ = false;  // So that a search can end at the first known one.
  uint64_t plain_vtable_ = 0;         // The JVM's own Java threads are of subclasses.
};

}  // namespace everflame::hotspot

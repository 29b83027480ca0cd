#pragma once

#include <sys/types.h>

#include <atomic>
#include <condition_variable>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "userspace/base/descriptor.h"
#include "userspace/base/guarded_call.h"
#include "userspace/kernel/uprobes/guard.h"

struct bpf_program;

namespace everflame {

// Attaches and detaches uprobes on a thread of its own, since the kernel takes many milliseconds
// over each. They are set in one process's memory, and never for all users of the file. Both wait
// for a moment at which the guard allows them.
class Uprobes {
 public:
  struct Site {
    uint64_t file_offset = 0;
    uint64_t cookie = 0;  // Comes back in each record.
    bool samples_allocation = false;
  };
  struct Request {
    pid_t pid = 0;
    pid_t live_thread = 0;  // Stands in for a main thread that has exited.
    uint64_t address = 0;   // Where the process maps the file.
    Descriptor file;
    std::vector<Site> sites;
  };
  // All of a request's probes or none. They are detached when its last holder lets go.
  struct Attachment {
    static constexpr int kPending = -1;
    static constexpr int kPostponed = -2;  // Still pending, because a memory map is stuck.
    static constexpr int kFileCanHang = -3;
    std::atomic<int> error = kPending;  // One of the above, 0 or an errno.
  };

  // One program, loaded in two ways.
  struct Handler {
    const bpf_program* for_events = nullptr;
    const bpf_program* for_links = nullptr;  // Not loaded if the kernel has no such links.
  };

  Uprobes(const bpf_object& programs, Handler pauses, Handler allocations)
      : guard_(programs), pauses_(pauses), allocations_(allocations) {}
  // Probes that cannot be removed safely yet are left to a child process.
  ~Uprobes();

  // Attachments must not outlive this object.
  std::shared_ptr<const Attachment> Attach(Request request);
  // Those that hold descriptors, including the ones that wait to be detached.
  size_t attachments() const { return attachments_; }
  // Only for use instead of Attach().
  const UprobeGuard& guard() const { return guard_; }

 private:
  class Job;
  using Queue = std::multimap<int64_t, std::shared_ptr<Job>>;  // By the time when each is due.

  void Enqueue(Queue& queue, std::shared_ptr<Job> job, int64_t due_ns = 0);
  void Work();
  void ContinueAttaching(const std::shared_ptr<Job>& job);
  void ContinueDetaching(const std::shared_ptr<Job>& job);
  void LeaveToChild(const std::vector<std::shared_ptr<Job>>& jobs) const;

  const UprobeGuard guard_;
  const Handler pauses_;
  const Handler allocations_;
  std::atomic<size_t> attachments_ = 0;

  std::mutex mutex_;
  std::condition_variable changed_;
  Queue to_attach_;
  Queue to_detach_;
  bool stopping_ = false;
  std::optional<GuardedThread> worker_;  // Started for the first request.
};

}  // namespace everflame

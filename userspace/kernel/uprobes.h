#pragma once

#include <sys/types.h>

#include <atomic>
#include <condition_variable>
#include <deque>
#include <memory>
#include <mutex>
#include <span>
#include <thread>
#include <vector>

#include "userspace/base/descriptor.h"

struct bpf_object;
struct bpf_program;

namespace everflame {

// Attaches and detaches uprobes on a thread of its own, since the kernel takes many milliseconds
// over each. They are set in one process's memory, and never for all users of the file.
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
    Descriptor file;
    std::vector<Site> sites;
  };
  // All of a request's probes or none. They are detached when its last holder lets go.
  struct Attachment {
    static constexpr int kPending = -1;
    std::atomic<int> error = kPending;  // Then 0 or an errno.
  };

  // One program, loaded in two ways.
  struct Handler {
    const bpf_program* for_events = nullptr;
    const bpf_program* for_links = nullptr;  // Not loaded if the kernel has no such links.
  };

  Uprobes(const bpf_object& /*programs*/, Handler pauses, Handler allocations)
      : pauses_(pauses), allocations_(allocations) {}
  ~Uprobes();

  // Attachments must not outlive this object.
  std::shared_ptr<const Attachment> Attach(Request request);
  // Those that hold descriptors, including the ones that wait to be detached.
  size_t attachments() const { return attachments_; }

 private:
  struct Job;

  void Work();
  void Link(Job& job) const;
  // These give 0 or an errno.
  static int LinkTogether(const Handler& handler, const Request& request,
                          std::span<const Site> sites, Job& job);
  static int LinkEach(const Handler& handler, const Request& request, std::span<const Site> sites,
                      Job& job);
  void Enqueue(std::deque<std::shared_ptr<Job>>& queue, std::shared_ptr<Job> job);

  const Handler pauses_;
  const Handler allocations_;
  std::atomic<size_t> attachments_ = 0;

  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<std::shared_ptr<Job>> to_attach_;
  std::deque<std::shared_ptr<Job>> to_detach_;
  bool stopping_ = false;
  std::thread worker_;  // Started for the first request.
};

}  // namespace everflame

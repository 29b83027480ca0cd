#include "userspace/kernel/uprobes/uprobes.h"

#include <bpf/libbpf.h>
#include <spdlog/spdlog.h>
#include <sys/prctl.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <set>

#include "userspace/base/clock.h"
#include "userspace/base/files.h"
#include "userspace/kernel/shared_pages.h"
#include "userspace/kernel/uprobes/link.h"

namespace everflame {
namespace {

using Safety = UprobeGuard::Safety;

constexpr int64_t kProbedFileTimeoutNs = 2 * kSecond;

// 0 if it is safe.
int ErrorOf(Safety safety) {
  switch (safety) {
    case Safety::kSafe:
      return 0;
    case Safety::kGone:
      return ESRCH;
    case Safety::kFileCanHang:
      return Uprobes::Attachment::kFileCanHang;
    case Safety::kMemoryIsStuck:
      return Uprobes::Attachment::kPostponed;
    case Safety::kCannotTell:
      break;
  }
  return ENOTSUP;
}

// The entry is gone once the main thread has exited.
bool MainThreadLives(pid_t pid) {
  char first = 0;
  return readlink(fmt::format("/proc/{}/exe", pid).c_str(), &first, 1) >= 0 || errno != ENOENT;
}

void CloseAllBut(const std::set<int>& kept) {
  unsigned first = 0;
  for (const int fd : kept) {
    if (first < static_cast<unsigned>(fd)) close_range(first, fd - 1, 0);
    first = fd + 1;
  }
  close_range(first, ~0U, 0);
}

}  // namespace

// One request's probes. Functions that return an int give 0 or one of Attachment's errors.
class Uprobes::Job {
 public:
  struct Link {
    int fd = -1;
    std::shared_ptr<void> owner;  // Of either kind of link.
  };

  explicit Job(Request request) : request_(std::move(request)) {}

  // It can be called again after kPostponed.
  int Attach(const UprobeGuard& guard, const Handler& pauses, const Handler& allocations) {
    if (const int error = steps_.empty() ? Prepare(guard) : 0; error != 0) return error;
    if (steps_.empty() && !(PlanSteps(allocations, true) && PlanSteps(pauses, false))) {
      return ENOTSUP;
    }
    while (links.size() < steps_.size()) {
      if (!wanted) return ECANCELED;
      if (const int error = ErrorOf(Check(guard)); error != 0) return error;
      const Step& step = steps_[links.size()];
      if (const int error = step.is_together ? LinkTogether(step) : LinkOne(step); error != 0) {
        return error;
      }
    }
    return 0;
  }

  // Our own mapping stands for the file, also after the process has gone.
  Safety Check(const UprobeGuard& guard) const {
    return guard.Check(getpid(), reinterpret_cast<uint64_t>(pages_.begin()->second.get()));
  }
  bool MayDetach(const UprobeGuard& guard) const {
    return links.empty() || Check(guard) != Safety::kMemoryIsStuck;
  }

  void CloseFile() { request_.file = {}; }
  void Release() {
    links.clear();
    pages_.clear();
  }

  // When to try again. Looking costs a visit to every thread.
  int64_t Postpone() {
    delay_ns_ = std::clamp(2 * delay_ns_, kSecond / 2, 30 * kSecond);
    return MonotonicNs() + delay_ns_;
  }

  Attachment attachment;
  std::atomic<bool> wanted = true;
  std::vector<Link> links;

 private:
  // What makes one link.
  struct Step {
    const bpf_program* program = nullptr;
    std::vector<Site> sites;
    bool is_together = false;
  };

  // Holds the probed pages in memory, or the kernel would read them while it stops forks. Even a
  // local file system can lie on a device that is served over the network.
  int Prepare(const UprobeGuard& guard) {
    constexpr uint64_t kLongestInstruction = 16;
    // Mapping a file of any other kind could hang with our own memory map locked.
    if (const int error = ErrorOf(guard.Check(request_.pid, request_.address)); error != 0) {
      return error;
    }
    for (const Site& site : request_.sites) {
      for (const uint64_t offset : {site.file_offset, site.file_offset + kLongestInstruction}) {
        const uint64_t start = offset / PageBytes() * PageBytes();
        SharedPages& page = pages_[start];
        if (!page) page = MapSharedPages(request_.file.get(), start, PageBytes(), PROT_READ);
        if (!page) return errno;
      }
    }
    for (const auto& [start, page] : pages_) {
      // Unlike the fault, this waits with no lock held.
      uint8_t first = 0;
      if (ReadAt(request_.file.get(), start, {&first, 1}) == 0) return EIO;
      // Past the limit on locked memory, the page is at least fresh in the cache.
      mlock(page.get(), PageBytes());
    }
    return 0;
  }

  // False if the kernel has refused the program.
  bool PlanSteps(const Handler& handler, bool for_allocations) {
    std::vector<Site> sites;
    std::ranges::copy_if(request_.sites, std::back_inserter(sites), [&](const Site& site) {
      return site.samples_allocation == for_allocations;
    });
    if (sites.empty()) return true;
    if (bpf_program__autoload(handler.for_links) && MainThreadLives(request_.pid)) {
      steps_.push_back({handler.for_links, sites, /*is_together=*/true});
    } else {
      for (const Site& site : sites) steps_.push_back({handler.for_events, {site}});
    }
    return bpf_program__autoload(handler.for_events);
  }

  // The file may have been deleted, or lie in another mount namespace.
  std::string Path() const { return fmt::format("/proc/self/fd/{}", request_.file.get()); }

  int LinkTogether(const Step& step) {
    std::vector<uint64_t> file_offsets;
    std::vector<uint64_t> cookies;
    for (const Site& site : step.sites) {
      file_offsets.push_back(site.file_offset);
      cookies.push_back(site.cookie);
    }
    Descriptor link = CreateUprobeLink(bpf_program__fd(step.program), request_.pid, Path(),
                                       file_offsets, cookies);
    if (!link) return errno;
    const int fd = link.get();
    links.push_back({fd, std::make_shared<Descriptor>(std::move(link))});
    return 0;
  }

  int LinkOne(const Step& step) {
    const Site& site = step.sites.front();
    const bpf_uprobe_opts options{.sz = sizeof(options), .bpf_cookie = site.cookie};
    // The kernel fires a task's probe in every thread that shares the task's memory.
    const auto attach = [&, path = Path()](pid_t task) {
      return bpf_program__attach_uprobe_opts(step.program, task, path.c_str(), site.file_offset,
                                             &options);
    };
    bpf_link* link = attach(request_.pid);
    if (link == nullptr && errno == ESRCH) link = attach(request_.live_thread);
    if (link == nullptr) return errno;
    links.push_back({bpf_link__fd(link), std::shared_ptr<bpf_link>(link, &bpf_link__destroy)});
    return 0;
  }

  Request request_;
  std::map<uint64_t, SharedPages> pages_;  // By file offset.
  std::vector<Step> steps_;
  int64_t delay_ns_ = 0;
};

Uprobes::~Uprobes() {
  if (!worker_) return;
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  changed_.notify_one();
  worker_.reset();
  std::vector<std::shared_ptr<Job>> stuck;
  // Most of a detachment is a wait for other CPUs, and many can share one.
  std::vector<std::jthread> detachers;
  for (const auto& [due_ns, job] : to_detach_) {
    if (job->links.empty()) continue;
    // To call a lock stuck takes time, which is spent only once.
    if (stuck.empty() && job->MayDetach(guard_)) {
      detachers.emplace_back([ready = job] { ready->Release(); });
    } else {
      stuck.push_back(job);
    }
  }
  detachers.clear();
  // The child must not be the copy of a guarded thread, whose watcher it would lack.
  if (!stuck.empty()) std::jthread([&] { LeaveToChild(stuck); }).join();
}

// A probe goes with the last descriptor for it, so our exit would remove it at the worst moment.
void Uprobes::LeaveToChild(const std::vector<std::shared_ptr<Job>>& jobs) const {
  std::set<int> kept = guard_.descriptors();
  for (const auto& job : jobs) {
    for (const Job::Link& link : job->links) kept.insert(link.fd);
  }
  if (const pid_t child = fork(); child > 0) {
    spdlog::warn(
        "a process's memory map is stuck, so removing our uprobes now could stall every "
        "fork; process {} removes them when that is over",
        child);
  } else if (child == 0) {
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, nullptr);
    setsid();
    prctl(PR_SET_NAME, "everflame-probe");
    (void)!chdir("/");
    CloseAllBut(kept);
    for (const auto& job : jobs) {
      for (const Job::Link& link : job->links) {
        while (!job->MayDetach(guard_)) sleep(1);
        close(link.fd);
      }
    }
    _exit(0);
  }
}

std::shared_ptr<const Uprobes::Attachment> Uprobes::Attach(Request request) {
  if (!worker_) worker_.emplace("everflame-probe", kProbedFileTimeoutNs, [this] { Work(); });
  const auto job = std::make_shared<Job>(std::move(request));
  ++attachments_;
  Enqueue(to_attach_, job);
  return {&job->attachment, [this, job](const Attachment* /*part_of_job*/) {
            job->wanted = false;
            Enqueue(to_detach_, job);
          }};
}

void Uprobes::Enqueue(Queue& queue, std::shared_ptr<Job> job, int64_t due_ns) {
  const std::lock_guard lock(mutex_);
  queue.emplace(due_ns, std::move(job));
  changed_.notify_one();
}

void Uprobes::Work() {
  std::unique_lock lock(mutex_);
  while (!stopping_) {
    const int64_t now_ns = MonotonicNs();
    const auto wait_ns = [&](const Queue& queue) {
      return queue.empty() ? 3600 * kSecond : queue.begin()->first - now_ns;
    };
    if (const int64_t least_ns = std::min(wait_ns(to_attach_), wait_ns(to_detach_)); least_ns > 0) {
      changed_.wait_for(lock, std::chrono::nanoseconds(least_ns));
      continue;
    }
    // A runtime that is starting cannot wait, so detaching gives way after each link.
    const bool attaches = wait_ns(to_attach_) <= 0;
    Queue& queue = attaches ? to_attach_ : to_detach_;
    std::shared_ptr<Job> job = std::move(queue.extract(queue.begin()).mapped());
    lock.unlock();
    attaches ? ContinueAttaching(job) : ContinueDetaching(job);
    job.reset();
    lock.lock();
  }
}

void Uprobes::ContinueAttaching(const std::shared_ptr<Job>& job) {
  const int error = job->wanted ? job->Attach(guard_, pauses_, allocations_) : ECANCELED;
  job->attachment.error = error;
  if (error == Attachment::kPostponed) return Enqueue(to_attach_, job, job->Postpone());
  job->CloseFile();
  while (error != 0 && !job->links.empty() && job->MayDetach(guard_)) job->links.pop_back();
}

void Uprobes::ContinueDetaching(const std::shared_ptr<Job>& job) {
  if (job->links.empty()) {
    job->CloseFile();
    job->Release();
    --attachments_;
  } else if (job->MayDetach(guard_)) {
    job->links.pop_back();
    Enqueue(to_detach_, job);
  } else {
    Enqueue(to_detach_, job, job->Postpone());
  }
}

}  // namespace everflame

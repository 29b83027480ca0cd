#include "userspace/kernel/uprobes.h"

#include <bpf/libbpf.h>
#include <fmt/core.h>
#include <pthread.h>

#include <algorithm>
#include <cerrno>

#include "userspace/kernel/uprobe_link.h"

namespace everflame {
namespace {

// The file may have been deleted, or lie in another mount namespace.
std::string PathOfProbedFile(const Uprobes::Request& request) {
  return fmt::format("/proc/self/fd/{}", request.file.get());
}

}  // namespace

struct Uprobes::Job {
  Request request;
  Attachment attachment;
  std::atomic<bool> wanted = true;
  std::vector<std::shared_ptr<void>> links;  // Of either kind.
};

Uprobes::~Uprobes() {
  if (!worker_.joinable()) return;
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  changed_.notify_one();
  worker_.join();
  // Most of a detachment is a wait for other CPUs, and many can share one.
  std::vector<std::jthread> detachers;
  detachers.reserve(to_detach_.size());
  for (const std::shared_ptr<Job>& job : to_detach_) {
    detachers.emplace_back([job] { job->links.clear(); });
  }
}

std::shared_ptr<const Uprobes::Attachment> Uprobes::Attach(Request request) {
  if (!worker_.joinable()) {
    worker_ = std::thread([this] { Work(); });
    pthread_setname_np(worker_.native_handle(), "everflame-probe");
  }
  const auto job = std::make_shared<Job>();
  job->request = std::move(request);
  ++attachments_;
  Enqueue(to_attach_, job);
  return {&job->attachment, [this, job](const Attachment* /*part_of_job*/) {
            job->wanted = false;
            Enqueue(to_detach_, job);
          }};
}

void Uprobes::Enqueue(std::deque<std::shared_ptr<Job>>& queue, std::shared_ptr<Job> job) {
  const std::lock_guard lock(mutex_);
  queue.push_back(std::move(job));
  changed_.notify_one();
}

void Uprobes::Work() {
  std::unique_lock lock(mutex_);
  while (true) {
    changed_.wait(lock, [this] { return stopping_ || !to_attach_.empty() || !to_detach_.empty(); });
    if (stopping_) return;
    // A JVM that is starting cannot wait, so detaching gives way after each link.
    const bool attaches = !to_attach_.empty();
    auto& queue = attaches ? to_attach_ : to_detach_;
    const std::shared_ptr<Job> job = queue.front();
    if (attaches || job->links.empty()) queue.pop_front();
    lock.unlock();
    if (attaches) {
      Link(*job);
    } else if (job->links.empty()) {
      --attachments_;
    } else {
      job->links.pop_back();
    }
    lock.lock();
  }
}

int Uprobes::LinkTogether(const Handler& handler, const Request& request,
                          std::span<const Site> sites, Job& job) {
  std::vector<uint64_t> file_offsets;
  std::vector<uint64_t> cookies;
  for (const Site& site : sites) {
    file_offsets.push_back(site.file_offset);
    cookies.push_back(site.cookie);
  }
  Descriptor link = CreateUprobeLink(bpf_program__fd(handler.for_links), request.pid,
                                     PathOfProbedFile(request), file_offsets, cookies);
  if (!link) return errno;
  job.links.push_back(std::make_shared<Descriptor>(std::move(link)));
  return 0;
}

int Uprobes::LinkEach(const Handler& handler, const Request& request, std::span<const Site> sites,
                      Job& job) {
  const std::string path = PathOfProbedFile(request);
  for (const Site& site : sites) {
    if (!job.wanted) return ECANCELED;
    const bpf_uprobe_opts options{.sz = sizeof(options), .bpf_cookie = site.cookie};
    // The kernel fires a task's probe in every thread that shares the task's memory.
    const auto attach = [&](pid_t task) {
      return bpf_program__attach_uprobe_opts(handler.for_events, task, path.c_str(),
                                             site.file_offset, &options);
    };
    bpf_link* link = attach(request.pid);
    if (link == nullptr && errno == ESRCH) link = attach(request.live_thread);
    if (link == nullptr) return errno;
    job.links.emplace_back(link, &bpf_link__destroy);
  }
  return 0;
}

void Uprobes::Link(Job& job) const {
  const Request request = std::move(job.request);
  // The entry is gone once the main thread has exited.
  const std::string program = fmt::format("/proc/{}/exe", request.pid);
  char first = 0;
  const bool main_thread_lives = readlink(program.c_str(), &first, 1) >= 0 || errno != ENOENT;
  int error = 0;
  for (const Handler* handler : {&allocations_, &pauses_}) {
    std::vector<Site> sites;
    std::ranges::copy_if(request.sites, std::back_inserter(sites), [&](const Site& site) {
      return site.samples_allocation == (handler == &allocations_);
    });
    if (sites.empty() || error != 0 || !job.wanted) continue;
    if (!bpf_program__autoload(handler->for_events)) continue;  // The kernel refused it.
    const bool together = main_thread_lives && bpf_program__autoload(handler->for_links);
    error = (together ? LinkTogether : LinkEach)(*handler, request, sites, job);
  }
  if (error != 0) job.links.clear();
  job.attachment.error = error;
}

}  // namespace everflame

#include "userspace/kernel/uprobes.h"

#include <bpf/libbpf.h>
#include <fmt/core.h>
#include <pthread.h>

#include <cerrno>

namespace everflame {

struct Uprobes::Job {
  Request request;
  Attachment attachment;
  std::atomic<bool> wanted = true;
  std::vector<std::unique_ptr<bpf_link, decltype(&bpf_link__destroy)>> links;
};

Uprobes::~Uprobes() {
  if (!worker_.joinable()) return;
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  changed_.notify_one();
  worker_.join();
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
    // A JVM that is starting cannot wait, so detaching gives way after each link.
    const bool attaches = !to_attach_.empty();
    auto& queue = attaches ? to_attach_ : to_detach_;
    if (queue.empty()) return;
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

void Uprobes::Link(Job& job) const {
  const Request request = std::move(job.request);
  // The file may have been deleted, or lie in another mount namespace.
  const std::string path = fmt::format("/proc/self/fd/{}", request.file.get());
  for (const Site& site : request.sites) {
    if (!job.wanted) return;
    const bpf_uprobe_opts options{.sz = sizeof(options), .bpf_cookie = site.cookie};
    // The kernel fires a task's probe in every thread that shares the task's memory.
    const auto attach = [&](pid_t task) {
      return bpf_program__attach_uprobe_opts(
          site.samples_allocation ? allocation_program_ : pause_program_, task, path.c_str(),
          site.file_offset, &options);
    };
    bpf_link* link = attach(request.pid);
    if (link == nullptr && errno == ESRCH) link = attach(request.live_thread);
    if (link == nullptr) {
      job.attachment.error = errno;
      job.links.clear();
      return;
    }
    job.links.emplace_back(link, &bpf_link__destroy);
  }
  job.attachment.error = 0;
}

}  // namespace everflame

#include "userspace/os/own_process.h"

#include <malloc.h>
#include <spdlog/spdlog.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>

#include <cerrno>
#include <thread>

namespace everflame {

void PrepareForSampling() {
  // Making huge pages of our heap would interrupt every CPU, isolated ones too.
  prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
  prctl(PR_SET_DUMPABLE, 0);
  if (rlimit limit{}; getrlimit(RLIMIT_NOFILE, &limit) == 0) {
    limit.rlim_cur = limit.rlim_max;
    setrlimit(RLIMIT_NOFILE, &limit);
  }
  // An arena for each HTTP thread, and a threshold that drifts upwards, would both hold on to
  // memory that was needed once.
  mallopt(M_ARENA_MAX, 2);
  mallopt(M_MMAP_THRESHOLD, 1 << 20);
  mallopt(M_TRIM_THRESHOLD, 4 << 20);  // Each window needs that much again.
  signal(SIGPIPE, SIG_IGN);
}

void ExitWithin(int64_t timeout_ns) {
  std::thread([timeout_ns] {
    std::this_thread::sleep_for(std::chrono::nanoseconds(timeout_ns));
    spdlog::error("stopping takes too long, so what is not yet stored is lost");
    // A thread that is stuck in the kernel would keep our programs, port and lock.
    close_range(0, ~0U, 0);
    _exit(1);
  }).detach();
}

StopSignals::StopSignals() {
  sigset_t set;
  sigemptyset(&set);
  sigaddset(&set, SIGINT);
  sigaddset(&set, SIGTERM);
  // Under nohup a hang-up is meant to be ignored.
  if (struct sigaction action{};
      sigaction(SIGHUP, nullptr, &action) == 0 && action.sa_handler != SIG_IGN) {
    sigaddset(&set, SIGHUP);
  }
  pthread_sigmask(SIG_BLOCK, &set, nullptr);
  signals_ = Descriptor(signalfd(-1, &set, SFD_CLOEXEC));
}

StopSignals::Signal StopSignals::Take() {
  signalfd_siginfo info{};
  while (read(fd(), &info, sizeof(info)) < 0 && errno == EINTR) {
  }
  return {.from_terminal = info.ssi_code == SI_KERNEL};
}

}  // namespace everflame

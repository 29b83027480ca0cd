#include "tests/integration/support/shell.h"

#include <fcntl.h>
#include <gtest/gtest.h>
#include <re2/re2.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <fstream>
#include <sstream>

#include "userspace/base/clock.h"

namespace everflame::test {
namespace {

std::string ReadText(const std::string& path) {
  std::ostringstream text;
  text << std::ifstream(path).rdbuf();
  return text.str();
}

double StolenSeconds() {
  std::ifstream stat("/proc/stat");
  std::string name;
  std::array<double, 8> ticks{};
  stat >> name;
  for (double& field : ticks) stat >> field;
  return ticks.back() / static_cast<double>(sysconf(_SC_CLK_TCK));
}

[[noreturn]] void BecomeShell(const std::string& command, const std::string& stream_prefix) {
  setpgid(0, 0);
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  signal(SIGINT, SIG_DFL);  // A shell's background jobs, and so CTest's, may ignore it.
  dup2(open("/dev/null", O_RDONLY), STDIN_FILENO);
  dup2(creat((stream_prefix + ".out").c_str(), 0600), STDOUT_FILENO);
  dup2(creat((stream_prefix + ".err").c_str(), 0600), STDERR_FILENO);
  close_range(3, ~0U, 0);
  unsetenv("SUDO_UID");  // Tests behave the same under sudo as for root.
  unsetenv("TMPDIR");    // It may lie below the /tmp that the test has covered.
  const char* path = getenv("PATH");
  setenv("PATH", (std::string(EVERFLAME_TEST_PATH ":") + (path ? path : "")).c_str(), 1);
  execlp("bash", "bash", "-o", "pipefail", "-c", command.c_str(), nullptr);
  _exit(127);
}

// What a job leaves behind becomes our child, so that we can wait for its end.
pid_t ForkAndAdoptOrphans() {
  prctl(PR_SET_CHILD_SUBREAPER, 1);
  return fork();
}

// Until then, a killed process may still write a file or hold a lock.
void AwaitEndOfGroup(pid_t group) {
  while (waitpid(-group, nullptr, 0) > 0) continue;
}

std::string NextStreamPrefix() {
  static int jobs = 0;
  return "job-" + std::to_string(++jobs);
}

}  // namespace

double Outcome::Truth(const std::string& name) const {
  std::istringstream lines(out);
  double sum = 0;
  bool found = false;
  for (std::string line; std::getline(lines, line);) {
    if (!line.starts_with(name + " ")) continue;
    sum += std::stod(line.substr(name.size()));
    found = true;
  }
  EXPECT_TRUE(found) << "the workload did not report " << name << ":\n" << out << err;
  return sum;
}

Job::Job(const std::string& command)
    : stream_prefix_(NextStreamPrefix()),
      stolen_at_start_(StolenSeconds()),
      pid_(ForkAndAdoptOrphans()) {
  if (pid_ < 0) throw std::system_error(errno, std::generic_category(), "fork");
  if (pid_ == 0) BecomeShell(command, stream_prefix_);
  setpgid(pid_, pid_);  // Whichever of the two runs first.
}

Job::~Job() {
  if (finished_) return;
  SignalGroup(SIGKILL);
  AwaitEndOfGroup(pid_);
}

void Job::SignalGroup(int signal) const { kill(-pid_, signal); }

bool Job::Running() const {
  siginfo_t info{};
  return waitid(P_PID, pid_, &info, WEXITED | WNOHANG | WNOWAIT) == 0 && info.si_pid == 0;
}

std::string Job::Await(const std::string& pattern) const {
  std::string text;
  std::string group;
  Eventually([&] {
    const bool ended = !Running();
    text = ReadText(stream_prefix_ + ".out") + ReadText(stream_prefix_ + ".err");
    return RE2::PartialMatch(text, pattern, &group) || ended;
  });
  if (group.empty()) throw std::runtime_error("no \"" + pattern + "\" in:\n" + text);
  return group;
}

Outcome Job::Finish() {
  // Until it is reaped, the leader keeps the group's number from being given to another.
  siginfo_t info{};
  waitid(P_PID, pid_, &info, WEXITED | WNOWAIT);
  SignalGroup(SIGKILL);
  int status = 0;
  rusage usage{};
  wait4(pid_, &status, 0, &usage);
  AwaitEndOfGroup(pid_);
  finished_ = true;
  return {.status = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status),
          .out = ReadText(stream_prefix_ + ".out"),
          .err = ReadText(stream_prefix_ + ".err"),
          .peak_memory_mib = static_cast<double>(usage.ru_maxrss) / 1024,
          .stolen = StolenSeconds() - stolen_at_start_};
}

Outcome Shell(const std::string& command) { return Job(command).Finish(); }

std::string Output(const std::string& command) {
  Outcome outcome = Shell(command);
  EXPECT_EQ(outcome.status, 0) << command << "\n" << outcome.out << outcome.err;
  return std::move(outcome.out);
}

std::string UntilItRuns(const std::string& name) {
  return "until grep -qx " + name + " /proc/$!/comm; do kill -0 $! && sleep 0.01 || exit; done; ";
}

bool Eventually(const std::function<bool()>& condition) {
  for (const int64_t deadline = MonotonicNs() + 60 * kSecond; MonotonicNs() < deadline;) {
    if (condition()) return true;
    usleep(20'000);
  }
  return false;
}

}  // namespace everflame::test

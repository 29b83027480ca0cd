#include <fcntl.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include <csignal>

#include "tests/replay/support/adapter.h"
#include "tests/replay/support/case_file.h"
#include "tests/replay/support/recording_system.h"
#include "userspace/base/clock.h"
#include "userspace/base/files.h"
#include "userspace/base/text.h"

namespace everflame::replay {
namespace {

constexpr const char* kUsage = R"(usage:
  replay record [-F HZ] [-w MS] [-a PER_SECOND] NAME.case.xz COMMAND...
      Profiles COMMAND, which gets an empty environment, and saves the case. It needs root.
      -F  the frequency of on-CPU samples; 99 by default
      -w  waits that are shorter than this are sampled; 1 by default
      -a  also take at most this many allocation samples a second
  replay show NAME.case.xz
      Replays the case, and prints the result.)";

// Prints the result, and on stderr what the case could not answer.
absl::StatusOr<std::string> Show(const std::string& path) {
  ASSIGN_OR_RETURN(const pb::Case recorded, LoadCase(path));
  const Result result = Replay(recorded);
  for (const std::string& miss : result.misses) fmt::print(stderr, "not in the case: {}\n", miss);
  std::string text = Describe(result);
  RETURN_IF_ERROR(WriteAll(STDOUT_FILENO, text));
  return text;
}

// The child stops itself before its exec.
absl::StatusOr<pid_t> ForkStopped(char** command, int output_fd) {
  const pid_t pid = fork();
  if (pid < 0) return ErrnoFailure("cannot fork");
  if (pid == 0) {
    dup2(output_fd, STDOUT_FILENO);
    raise(SIGSTOP);
    char* no_environment[] = {nullptr};
    execvpe(command[0], command, no_environment);
    perror(command[0]);
    _exit(127);
  }
  waitpid(pid, nullptr, WUNTRACED);
  return pid;
}

absl::Status RecordCommand(const pb::Options& options, const std::string& path, char** command) {
  const Descriptor output(memfd_create("output", MFD_CLOEXEC));
  ASSIGN_OR_RETURN(const pid_t pid, ForkStopped(command, output.get()));
  pb::Case recorded;
  *recorded.mutable_options() = options;
  recorded.set_command_pid(pid);
  int status = 0;
  bool has_ended = false;
  const absl::StatusOr<Result> live = Record(
      recorded, [&] { kill(pid, SIGCONT); },
      [&] { return has_ended = has_ended || waitpid(pid, &status, WNOHANG) == pid; });
  if (!has_ended) kill(pid, SIGKILL);
  RETURN_IF_ERROR(live.status());

  lseek(output.get(), 0, SEEK_SET);
  ASSIGN_OR_RETURN(const std::string printed, ReadAll(output.get(), 16 << 20));
  recorded.set_command_output(ToValidUtf8(printed));
  TrimKernelSymbols(recorded);
  RETURN_IF_ERROR(SaveCase(recorded, path));
  ASSIGN_OR_RETURN(const std::string replayed, Show(path));
  if (status != 0) return Failure("the case is saved, but its command failed");
  if (replayed != Describe(*live)) {
    return Failure(
        "the case is saved, but replays differently: memory changed between two reads for one "
        "record, or the collector calls a function that is not wrapped");
  }
  return absl::OkStatus();
}

absl::Status Run(int argc, char** argv) {
  const std::string_view verb = argc > 1 ? argv[1] : "";
  if (verb == "show" && argc == 3) return Show(argv[2]).status();
  if (verb != "record") return InvalidInput("{}", kUsage);
  pb::Options options;
  options.set_frequency_hz(99);
  options.set_wait_threshold_ns(kMillisecond);
  optind = 2;
  for (int option = 0; (option = getopt(argc, argv, "+F:w:a:")) != -1;) {
    const int value = option == '?' ? 0 : ParseInteger<int>(optarg).value_or(0);
    if (value <= 0) return InvalidInput("{}", kUsage);
    if (option == 'F') options.set_frequency_hz(value);
    if (option == 'w') options.set_wait_threshold_ns(value * kMillisecond);
    if (option == 'a') options.set_allocations_per_second(value);
  }
  if (argc - optind < 2) return InvalidInput("{}", kUsage);
  return RecordCommand(options, argv[optind], argv + optind + 1);
}

}  // namespace
}  // namespace everflame::replay

int main(int argc, char** argv) {
  const absl::Status status = everflame::replay::Run(argc, argv);
  if (!status.ok()) fmt::print(stderr, "{}\n", everflame::Message(status));
  return status.ok() ? 0 : 1;
}

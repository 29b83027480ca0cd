#include "userspace/cli/child_command.h"

#include <sys/socket.h>
#include <sys/wait.h>

#include <array>

namespace everflame {
namespace {

[[noreturn]] void ExecWhenReleased(int channel, std::vector<std::string>& arguments) {
  std::vector<char*> pointers;
  pointers.reserve(arguments.size() + 1);
  for (std::string& argument : arguments) pointers.push_back(argument.data());
  pointers.push_back(nullptr);
  if (char go = 0; recv(channel, &go, 1, 0) == 1) {
    execvp(pointers[0], pointers.data());
    const int error = errno;
    send(channel, &error, sizeof(error), MSG_NOSIGNAL);
  }
  _exit(127);
}

}  // namespace

absl::StatusOr<ChildCommand> ChildCommand::Fork(std::vector<std::string> arguments) {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    return ErrnoFailure("cannot start {}", arguments[0]);
  }
  Descriptor ours(ends[0]);
  const Descriptor theirs(ends[1]);
  const pid_t pid = fork();
  if (pid < 0) return ErrnoFailure("cannot start {}", arguments[0]);
  if (pid == 0) {
    ours = {};
    ExecWhenReleased(theirs.get(), arguments);
  }
  signal(SIGCHLD, SIG_DFL);  // If it is ignored, the kernel throws the exit status away.
  return ChildCommand(arguments[0], pid, std::move(ours));
}

absl::Status ChildCommand::Release() {
  int error = 0;
  send(channel_.get(), "g", 1, MSG_NOSIGNAL);
  if (recv(channel_.get(), &error, sizeof(error), MSG_WAITALL) <= 0) return absl::OkStatus();
  return Failure("cannot run '{}' ({}); check its name, PATH and permissions", program_,
                 std::generic_category().message(error));
}

int ChildCommand::Reap() const {
  int status = 0;
  while (waitpid(pid_, &status, 0) < 0 && errno == EINTR) {
  }
  return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}

}  // namespace everflame

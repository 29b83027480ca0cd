#include "userspace/cli/child_command.h"

#include <sys/socket.h>
#include <sys/wait.h>

#include <array>

namespace everflame {
namespace {

// Returns only if it fails.
absl::Status ExecAs(const std::optional<User>& user, std::vector<std::string>& arguments) {
  std::vector<char*> pointers;
  pointers.reserve(arguments.size() + 1);
  for (std::string& argument : arguments) pointers.push_back(argument.data());
  pointers.push_back(nullptr);
  const bool under_sudo = getenv("SUDO_UID") != nullptr;
  if (user) {
    RETURN_IF_ERROR(BecomeUser(*user));
    SetEnvironmentOf(*user);
  }
  execvp(pointers[0], pointers.data());
  const std::string reason = std::generic_category().message(errno);
  const bool was_searched = arguments[0].find('/') == std::string::npos;
  return Failure("cannot run '{}'{} ({}); {}", arguments[0], user ? " as " + user->name : "",
                 reason,
                 under_sudo && was_searched
                     ? R"(sudo replaces PATH, so to use yours, write: -- env PATH="$PATH" COMMAND)"
                     : "check its name, PATH and permissions");
}

[[noreturn]] void ExecWhenReleased(int channel, const std::optional<User>& user,
                                   std::vector<std::string>& arguments) {
  if (char go = 0; recv(channel, &go, 1, 0) == 1) {
    const std::string error = Message(ExecAs(user, arguments));
    send(channel, error.data(), error.size(), MSG_NOSIGNAL);
  }
  _exit(127);
}

}  // namespace

absl::StatusOr<ChildCommand> ChildCommand::Fork(std::vector<std::string> arguments,
                                                const std::optional<User>& user) {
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
    ExecWhenReleased(theirs.get(), user, arguments);
  }
  signal(SIGCHLD, SIG_DFL);  // If it is ignored, the kernel throws the exit status away.
  return ChildCommand(pid, std::move(ours));
}

absl::Status ChildCommand::Release() {
  std::array<char, 4096> error;
  send(channel_.get(), "g", 1, MSG_NOSIGNAL);
  const ssize_t size = recv(channel_.get(), error.data(), error.size(), MSG_WAITALL);
  return size <= 0 ? absl::OkStatus() : Failure("{}", std::string_view(error.data(), size));
}

int ChildCommand::Reap() const {
  int status = 0;
  while (waitpid(pid_, &status, 0) < 0 && errno == EINTR) {
  }
  return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}

}  // namespace everflame

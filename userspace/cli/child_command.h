#pragma once

#include <string>
#include <vector>

#include "userspace/base/descriptor.h"
#include "userspace/base/status.h"
#include "userspace/os/user.h"

namespace everflame {

// A command that is forked at once but held before its exec, so that sampling can start first.
// If it is never released, it exits without having run.
class ChildCommand {
 public:
  // Call this before starting threads, or changing signals or limits, which the command would
  // inherit.
  static absl::StatusOr<ChildCommand> Fork(std::vector<std::string> arguments,
                                           const std::optional<User>& user);

  pid_t pid() const { return pid_; }
  // Fails if the program cannot be run.
  absl::Status Release();
  // Waits for its end. The status is a shell's: 128 and the number, if a signal ended it.
  int Reap() const;

 private:
  ChildCommand(pid_t pid, Descriptor channel) : pid_(pid), channel_(std::move(channel)) {}

  pid_t pid_;
  Descriptor channel_;  // Carries "go" to the child, and back why it could not exec.
};

}  // namespace everflame

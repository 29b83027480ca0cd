#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

namespace everflame {

// One finding of `doctor`.
struct Check {
  enum class Status { kOk, kWarning, kError };

  std::string name;
  Status status = Status::kOk;
  std::string detail;
  std::string fix;
};

std::vector<Check> CheckMachine();
std::vector<Check> CheckProcess(pid_t pid);

}  // namespace everflame

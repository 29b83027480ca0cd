#pragma once

#include <string>

namespace everflame {

// One finding of `doctor`.
struct Check {
  enum class Status { kOk, kWarning, kError };

  std::string name;
  Status status = Status::kOk;
  std::string detail;
  std::string fix;
};

}  // namespace everflame

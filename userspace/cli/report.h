#pragma once

#include <string>

#include "userspace/base/status.h"

namespace everflame {

struct ReportFlags {
  std::string input;
  std::string selector;
  bool lines = false;
  bool json = false;
};

absl::StatusOr<int> RunReport(const ReportFlags& flags);

}  // namespace everflame

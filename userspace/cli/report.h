#pragma once

#include <string>

#include "userspace/base/status.h"
#include "userspace/cli/inputs.h"

namespace everflame {

struct ReportFlags {
  std::string input;
  CutFlags cut;
  std::string selector;
  bool lines = false;
  bool json = false;
};

absl::StatusOr<int> RunReport(const ReportFlags& flags);

}  // namespace everflame

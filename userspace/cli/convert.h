#pragma once

#include "userspace/cli/flags.h"

namespace everflame {

struct ConvertFlags {
  std::vector<std::string> inputs;
  ViewFlags view;
  std::vector<std::string> outputs;
};

absl::StatusOr<int> RunConvert(const ConvertFlags& flags);

}  // namespace everflame

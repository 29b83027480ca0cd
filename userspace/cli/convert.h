#pragma once

#include "userspace/cli/inputs.h"
#include "userspace/config/flags.h"

namespace everflame {

struct ConvertFlags {
  std::vector<std::string> inputs;
  CutFlags cut;
  ViewFlags view;
  OutputFlags outputs;
};

absl::StatusOr<int> RunConvert(const ConvertFlags& flags);

}  // namespace everflame

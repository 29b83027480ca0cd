#pragma once

#include "userspace/config/flags.h"

namespace everflame {

struct ConvertFlags {
  std::vector<std::string> inputs;
  ViewFlags view;
  OutputFlags outputs;
};

absl::StatusOr<int> RunConvert(const ConvertFlags& flags);

}  // namespace everflame

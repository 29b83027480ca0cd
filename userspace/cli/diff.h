#pragma once

#include "userspace/cli/inputs.h"
#include "userspace/config/flags.h"

namespace everflame {

struct DiffFlags {
  std::string before;
  std::string after;
  CutFlags cut;
  ViewFlags view;
  OutputFlags outputs;
  bool json = false;
  bool per_second = false;
  std::optional<std::string> fail_above;
  std::optional<std::string> drift;
};

absl::StatusOr<int> RunDiff(const DiffFlags& flags);

}  // namespace everflame

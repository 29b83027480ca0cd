#pragma once

#include "userspace/config/flags.h"

namespace everflame {

struct RecordFlags {
  TargetFlags target;
  SamplingFlags sampling;
  ViewFlags view;
  std::string duration;
  OutputFlags outputs;
  std::vector<std::string> command;
};

absl::StatusOr<int> RunRecord(const RecordFlags& flags);

}  // namespace everflame

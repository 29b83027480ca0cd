#pragma once

#include "userspace/cli/flags.h"

namespace everflame {

struct AgentFlags {
  TargetFlags target;
  SamplingFlags sampling{.frequency_hz = 19, .max_dwarf = "16MiB"};
  std::string listen = "127.0.0.1:7979";
  std::string window = "10s";
};

absl::StatusOr<int> RunAgent(const AgentFlags& flags);

}  // namespace everflame

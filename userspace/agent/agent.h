#pragma once

#include "userspace/config/agent_flags.h"

namespace everflame {

// Finds what would keep the agent from starting, without sampling, listening or writing.
absl::Status CheckAgent(const AgentFlags& flags);

absl::StatusOr<int> RunAgent(const AgentFlags& flags);

}  // namespace everflame

#pragma once

#include <map>
#include <optional>

#include "userspace/config/agent_flags.h"

namespace everflame {

// Everything that the user gave the agent.
struct AgentInput {
  std::map<std::string, std::vector<std::string>> flags;  // By name, without the dashes.
  std::map<std::string, std::string> environment;
  std::optional<std::string> config_file;
};

struct AgentConfig {
  AgentFlags flags;
  std::map<std::string, std::string> origins;  // Where each option that is set came from.
  std::vector<std::string> warnings;
};

// Takes each option from the flags, else from the environment, else from the file.
absl::StatusOr<AgentConfig> ResolveAgentConfig(const AgentInput& input);

std::map<std::string, std::string> OwnEnvironment();

}  // namespace everflame

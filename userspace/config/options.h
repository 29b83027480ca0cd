#pragma once

#include <functional>

#include "userspace/config/agent_flags.h"
#include "userspace/config/value.h"

namespace everflame {

// One option of the agent: the flag --NAME, the key NAME and the variable EVERFLAME_NAME.
struct AgentOption {
  enum class Shape {
    kSwitch,
    kOne,
    kWords,    // A list, in which commas separate items wherever it is written.
    kList,     // A list, in which commas separate items only in a variable.
    kPhrases,  // A list whose items may hold commas.
  };
  using Setter = std::function<absl::Status(const ConfigValue&, AgentFlags&)>;

  bool is_list() const { return shape != Shape::kSwitch && shape != Shape::kOne; }

  std::string_view group;
  std::string_view name;
  Shape shape;
  std::string_view placeholder;
  std::string_view help;
  Setter set;
  char letter = 0;
};

constexpr std::string_view kTargetGroup = "Target";

std::vector<AgentOption> AgentOptions();

}  // namespace everflame

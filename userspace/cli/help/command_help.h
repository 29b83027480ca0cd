#pragma once

#include <string>
#include <vector>

namespace CLI {
class App;
}

namespace everflame {

struct OptionHelp {
  std::vector<std::string> flags;  // With their dashes. None for an argument without a flag.
  std::string placeholder;         // Empty for a switch.
  std::string default_value;
  std::string description;
};

struct CommandHelp {
  std::vector<std::string> Flags() const;

  std::string name;
  std::string description;
  std::string footer;
  std::vector<OptionHelp> options;
};

// What --help says, so that the manual page and the shells' completions cannot fall behind it.
std::vector<CommandHelp> DescribeCommands(const CLI::App& app);

}  // namespace everflame

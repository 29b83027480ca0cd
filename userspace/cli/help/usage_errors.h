#pragma once

#include <string>
#include <vector>

#include "userspace/cli/help/command_help.h"

namespace everflame {

// A command line that the parser refused.
struct WrongUsage {
  std::vector<std::string> arguments;  // All of them, up to any "--".
  std::string command;                 // Empty if it names none.
  std::vector<std::string> surplus;    // Those that the parser had no place for.
  std::string file;                    // What `top` took for its FILE.
  std::string parsers_message;
};

// What is wrong, and what was probably meant.
std::string DescribeUnknownCommand(const std::string& word,
                                   const std::vector<CommandHelp>& commands);
std::string DescribeWrongUsage(const WrongUsage& usage, const std::vector<CommandHelp>& commands);

}  // namespace everflame

#pragma once

#include "userspace/cli/help/command_help.h"

namespace everflame {

// Scripts that complete commands, options, process ids and file names.
std::string BashCompletion(const std::vector<CommandHelp>& commands);
std::string ZshCompletion(const std::vector<CommandHelp>& commands);

}  // namespace everflame

#pragma once

#include "userspace/cli/help/command_help.h"

namespace everflame {

// everflame(1), in roff.
std::string ManualPage(const std::vector<CommandHelp>& commands);

}  // namespace everflame

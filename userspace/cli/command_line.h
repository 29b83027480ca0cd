#pragma once

#include <string>
#include <vector>

namespace everflame {

// Runs the command that the arguments name, and returns the program's exit status.
int RunCommandLine(std::vector<std::string> arguments);

}  // namespace everflame

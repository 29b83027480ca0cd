#pragma once

#include <string>
#include <vector>

#include "bpf/abi/settings.h"

namespace everflame {

// At most MAX_WAKE_PATHS. Empty if the kernel hides its addresses: an interrupt then cannot be told
// from the task that it interrupted.
std::vector<wake_path> FindWakePaths(const std::string& kallsyms = "/proc/kallsyms");

}  // namespace everflame

#pragma once

#include <sys/types.h>

#include <vector>

#include "userspace/telemetry/check.h"

namespace everflame {

std::vector<Check> CheckMachine();
std::vector<Check> CheckProcess(pid_t pid);

}  // namespace everflame

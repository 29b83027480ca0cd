#pragma once

#include <cstddef>
#include <optional>
#include <string>

namespace everflame {

// The lowest memory limit of this process's cgroup and those above it, in version 1 or 2. Nothing
// if there is none, or if no mount shows it. Tests give another `proc_self`.
std::optional<size_t> OwnCgroupMemoryLimit(const std::string& proc_self = "/proc/self");

}  // namespace everflame

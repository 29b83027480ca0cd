#pragma once

#include <string_view>

namespace everflame {

// The service that a cgroup belongs to, such as "redis-server.service"; empty if none does.
std::string_view SystemdServiceOf(std::string_view cgroup_path);

}  // namespace everflame

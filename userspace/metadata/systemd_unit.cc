#include "userspace/metadata/systemd_unit.h"

#include "userspace/base/text.h"

namespace everflame {

std::string_view SystemdServiceOf(std::string_view cgroup_path) {
  std::string_view service;
  for (const std::string_view part : Split(cgroup_path, '/')) {
    // A scope is a login session or a container: its programs are not the service above it.
    if (part.ends_with(".scope")) service = {};
    if (part.ends_with(".service")) service = part;
  }
  return service;
}

}  // namespace everflame

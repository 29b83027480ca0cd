#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

namespace everflame {

struct Descendant {
  pid_t pid = 0;
  std::string name;
};

// The running processes below these, nearest first. This process is not among them, and neither are
// those that it has started or that started it, such as sudo.
std::vector<Descendant> FindDescendants(const std::vector<pid_t>& pids);

// The first few, as "41 (python3), 42 (sh) and 7 more".
std::string DescribeDescendants(const std::vector<Descendant>& descendants);

}  // namespace everflame

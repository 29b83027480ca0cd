#pragma once

#include <string>
#include <string_view>

namespace everflame {

// The name that a thread shares with the others of its pool: `worker-*` for `worker-17`.
inline std::string PoolName(std::string_view thread) {
  std::string pattern;
  for (const char c : thread) {
    if ((c < '0' || c > '9') && c != '*') {
      pattern += c;
    } else if (!pattern.ends_with('*')) {
      pattern += '*';
    }
  }
  return pattern;
}

}  // namespace everflame

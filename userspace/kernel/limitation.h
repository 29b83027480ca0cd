#pragma once

#include <string>

namespace everflame {

// Something that a session does without on this machine, for the log, the profile and `doctor`.
struct Limitation {
  std::string subject;  // The name of its check in `doctor`.
  std::string detail;
  std::string fix;
  bool is_intended = false;

  std::string Describe() const { return detail + "; " + fix; }
};

}  // namespace everflame

#include "userspace/profile/view/unix_range.h"

#include <absl/time/time.h>

#include <algorithm>

namespace everflame {

void UnixRange::Widen(UnixRange other) {
  if (other.from_ns <= 0 || other.to_ns < other.from_ns) return;
  from_ns = from_ns == 0 ? other.from_ns : std::min(from_ns, other.from_ns);
  to_ns = std::max(to_ns, other.to_ns);
}

std::string UnixRange::Text() const {
  const auto format = [](int64_t unix_ns) {
    return absl::FormatTime("%Y-%m-%dT%H:%M:%SZ", absl::FromUnixNanos(unix_ns),
                            absl::UTCTimeZone());
  };
  return "from " + format(from_ns) + " to " + format(to_ns);
}

}  // namespace everflame

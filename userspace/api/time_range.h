#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "userspace/base/status.h"

namespace everflame {

struct TimeRange {
  int64_t from_unix_ns = 0;
  int64_t to_unix_ns = 0;
};

// RFC 3339, Unix seconds with up to nine decimals, "now" or "now-5m", as Unix nanoseconds.
absl::StatusOr<int64_t> ParseTime(std::string_view text, int64_t now_unix_ns);

// An empty `to` is now, and an empty `from` is five minutes before `to`. At most 366 days.
absl::StatusOr<TimeRange> ParseTimeRange(std::string_view from, std::string_view to,
                                         int64_t now_unix_ns);

// RFC 3339 in UTC, which ParseTime reads back exactly and a URL can hold as it is.
std::string FormatTime(int64_t unix_ns);

}  // namespace everflame

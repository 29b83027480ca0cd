#include "userspace/api/time_range.h"

#include <absl/time/time.h>

#include <algorithm>
#include <optional>

#include "userspace/base/clock.h"
#include "userspace/base/text.h"
#include "userspace/base/units.h"

namespace everflame {
namespace {

constexpr int64_t kDefaultRangeNs = 300 * kSecond;
constexpr int64_t kLongestRangeDays = 366;
constexpr int64_t kLatestUnixSeconds = 7'258'118'400;  // The year 2200.

std::optional<absl::Time> ParseUnixSeconds(std::string_view text) {
  constexpr size_t kDecimals = 9;
  const int64_t sign = text.starts_with('-') ? -1 : 1;  // The seconds of -0.5 have none.
  const std::optional<int64_t> seconds = ParseInteger<int64_t>(TakeUntil(text, '.'));
  if (!seconds || text.size() > kDecimals) return std::nullopt;
  const std::optional<uint32_t> ns =
      ParseInteger<uint32_t>(std::string(text).append(kDecimals - text.size(), '0'));
  if (!ns) return std::nullopt;
  return absl::FromUnixSeconds(*seconds) + absl::Nanoseconds(sign * *ns);
}

std::optional<absl::Time> ParseRfc3339(std::string text) {
  // A URL turns the "+" of a time zone into a blank, unless it was escaped.
  if (text.size() > 6 && text[text.size() - 6] == ' ') text[text.size() - 6] = '+';
  absl::Time time;
  if (!absl::ParseTime("%Y-%m-%d%ET%H:%M:%E*S%Ez", text, &time, nullptr)) return std::nullopt;
  return time;
}

std::optional<absl::Time> ParseAnyTime(std::string_view text, absl::Time now) {
  if (text == "now") return now;
  if (text.starts_with("now-")) {
    const absl::StatusOr<int64_t> ago_ns = ParseDuration(text.substr(4));
    if (!ago_ns.ok()) return std::nullopt;
    return now - absl::Nanoseconds(*ago_ns);
  }
  const std::optional<absl::Time> time = ParseUnixSeconds(text);
  return time ? time : ParseRfc3339(std::string(text));
}

}  // namespace

absl::StatusOr<int64_t> ParseTime(std::string_view text, int64_t now_unix_ns) {
  const std::optional<absl::Time> time = ParseAnyTime(text, absl::FromUnixNanos(now_unix_ns));
  const std::string shown = ToPrintable(text.substr(0, 64));
  if (!time) {
    return InvalidInput("\"{}\" is not a time; write 2026-03-01T03:12:00Z, Unix seconds or now-5m",
                        shown);
  }
  if (*time < absl::UnixEpoch() || *time > absl::FromUnixSeconds(kLatestUnixSeconds)) {
    return InvalidInput("\"{}\" is not between 1970 and 2200; a number counts seconds", shown);
  }
  return absl::ToUnixNanos(*time);
}

absl::StatusOr<TimeRange> ParseTimeRange(std::string_view from, std::string_view to,
                                         int64_t now_unix_ns) {
  TimeRange range;
  ASSIGN_OR_RETURN(range.to_unix_ns, ParseTime(to.empty() ? "now" : to, now_unix_ns));
  range.from_unix_ns = std::max<int64_t>(range.to_unix_ns - kDefaultRangeNs, 0);
  if (!from.empty()) {
    ASSIGN_OR_RETURN(range.from_unix_ns, ParseTime(from, now_unix_ns));
  }
  if (range.from_unix_ns >= range.to_unix_ns) {
    return InvalidInput("from ({}) must be before to ({})", FormatTime(range.from_unix_ns),
                        FormatTime(range.to_unix_ns));
  }
  if (range.to_unix_ns - range.from_unix_ns > kLongestRangeDays * 24 * 3600 * kSecond) {
    return InvalidInput("the range is longer than {} days; choose a later from", kLongestRangeDays);
  }
  return range;
}

std::string FormatTime(int64_t unix_ns) {
  return absl::FormatTime("%Y-%m-%dT%H:%M:%E*SZ", absl::FromUnixNanos(unix_ns),
                          absl::UTCTimeZone());
}

}  // namespace everflame

#pragma once

#include <absl/status/status.h>
#include <absl/status/statusor.h>
#include <fmt/core.h>

#include <cerrno>
#include <string>
#include <utility>

namespace everflame {

// Something that the user gave us is wrong. The message names the cause and the fix.
template <typename... Args>
absl::Status InvalidInput(fmt::format_string<Args...> format, Args&&... args) {
  return absl::InvalidArgumentError(fmt::format(format, std::forward<Args>(args)...));
}

// The input was fine, but this machine or a peer did not allow the work.
template <typename... Args>
absl::Status Failure(fmt::format_string<Args...> format, Args&&... args) {
  return absl::FailedPreconditionError(fmt::format(format, std::forward<Args>(args)...));
}

// Describes the current errno, as "ATTEMPT: REASON".
template <typename... Args>
absl::Status ErrnoFailure(fmt::format_string<Args...> attempt, Args&&... args) {
  const int error = errno;  // Formatting the message may overwrite it.
  return absl::ErrnoToStatus(error, fmt::format(attempt, std::forward<Args>(args)...));
}

inline std::string Message(const absl::Status& status) { return std::string(status.message()); }

}  // namespace everflame

#define RETURN_IF_ERROR(expression)                                           \
  do {                                                                        \
    if (absl::Status returned_status = (expression); !returned_status.ok()) { \
      return returned_status;                                                 \
    }                                                                         \
  } while (false)

#define EVERFLAME_JOIN_INNER(left, right) left##right
#define EVERFLAME_JOIN(left, right) EVERFLAME_JOIN_INNER(left, right)
// NOLINTBEGIN(bugprone-macro-parentheses): `target` may be a declaration.
#define EVERFLAME_ASSIGN_OR_RETURN(result, target, expression) \
  auto result = (expression);                                  \
  if (!result.ok()) return std::move(result).status();         \
  target = *std::move(result)
// NOLINTEND(bugprone-macro-parentheses)
#define ASSIGN_OR_RETURN(target, expression) \
  EVERFLAME_ASSIGN_OR_RETURN(EVERFLAME_JOIN(status_or_, __LINE__), target, expression)

#pragma once

#include <optional>
#include <string_view>

// The syntax of one line of folded text, for its reader and its writer.
namespace everflame {

std::string_view WithoutByteOrderMark(std::string_view text);

// A name may begin with '#' too, as Ruby's "#<Class:Cart>#total" does.
bool IsFoldedComment(std::string_view line);

// Removes the last word of a trimmed line and the blanks before it, if it is a count of 0 or more,
// such as 12, 0.5 or 1e+06. The type holds every int64_t exactly.
std::optional<long double> TakeFoldedCount(std::string_view& line);

inline bool EndsInFoldedCount(std::string_view text) { return TakeFoldedCount(text).has_value(); }

}  // namespace everflame

#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace everflame {

// If the content is of a format that people mistake for one of ours: its name, and how to convert
// it. Commands in the advice read `path`.
std::optional<std::string> DescribeForeignFormat(std::string_view content, std::string_view path);

// Text has no NUL, and every pprof message has one: the length of its first string.
inline bool IsText(std::string_view content) {
  return content.find('\0') == std::string_view::npos;
}

}  // namespace everflame

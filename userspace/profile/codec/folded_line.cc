#include "userspace/profile/codec/folded_line.h"

#include <absl/strings/ascii.h>

#include <charconv>
#include <cstdint>

#include "userspace/base/text.h"

namespace everflame {

std::string_view WithoutByteOrderMark(std::string_view text) {
  constexpr std::string_view kMark = "\xef\xbb\xbf";
  return text.substr(text.starts_with(kMark) ? kMark.size() : 0);
}

bool IsFoldedComment(std::string_view line) {
  return line.starts_with('#') && (line.find(';') == std::string_view::npos ||
                                   absl::ascii_isspace(line[1]) || line[1] == '#');
}

std::optional<long double> TakeFoldedCount(std::string_view& line) {
  const size_t blank = line.find_last_of(" \t");
  if (blank == std::string_view::npos) return std::nullopt;
  const std::string_view word = line.substr(blank + 1);
  if (word.empty() || (!absl::ascii_isdigit(word[0]) && word[0] != '.')) return std::nullopt;
  std::optional<long double> count = ParseInteger<int64_t>(word);
  if (!count) {
    double number = 0;
    const auto [end, error] = std::from_chars(word.data(), word.data() + word.size(), number);
    if (error != std::errc() || end != word.data() + word.size()) return std::nullopt;
    count = number;
  }
  line = Trim(line.substr(0, blank));
  return count;
}

}  // namespace everflame

#pragma once

#include <absl/strings/string_view.h>

#include <charconv>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace everflame {

// Debian's Abseil has a string_view of its own, which its string-keyed maps take for lookups.
inline absl::string_view AbslView(std::string_view text) { return {text.data(), text.size()}; }

// Replaces each byte that is not part of a well-formed UTF-8 character with U+FFFD.
std::string ToValidUtf8(std::string_view text);

// The longest start of valid UTF-8 that has at most `max_bytes` and ends on a whole character.
std::string_view Utf8Prefix(std::string_view text, size_t max_bytes);

// Valid UTF-8 in which control characters are spelt out, so that it cannot drive a terminal.
std::string ToPrintable(std::string_view text);

// Removes and returns the text before the first `separator`, which is dropped; all of it if
// there is none.
std::string_view TakeUntil(std::string_view& text, char separator);

// Removes and returns the next run of characters that are not blanks.
std::string_view TakeWord(std::string_view& text);

// The non-empty pieces between separators.
std::vector<std::string_view> Split(std::string_view text, char separator);

std::string_view Trim(std::string_view text);

// The part of a path after its last slash.
std::string_view BaseName(std::string_view path);

// Nothing unless the whole text is one number that fits in T.
template <typename T>
std::optional<T> ParseInteger(std::string_view text, int base = 10) {
  T value{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value, base);
  if (error != std::errc() || end != text.data() + text.size()) return std::nullopt;
  return value;
}

}  // namespace everflame

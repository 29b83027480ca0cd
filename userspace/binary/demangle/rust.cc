#include "userspace/binary/demangle/rust.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <utility>

#include "userspace/base/text.h"

namespace everflame {
namespace {

bool IsDecimalDigit(char c) { return c >= '0' && c <= '9'; }

// Removes and returns an identifier that its length precedes.
std::optional<std::string_view> TakeLegacyPart(std::string_view& text) {
  const size_t digits = std::ranges::find_if_not(text, IsDecimalDigit) - text.begin();
  const std::optional<size_t> length = ParseInteger<size_t>(text.substr(0, digits));
  if (!length || *length > text.size() - digits) return std::nullopt;
  const std::string_view part = text.substr(digits, *length);
  text.remove_prefix(digits + *length);
  return part;
}

std::string ToUtf8(uint32_t point) {
  if (point < 0x80) return {static_cast<char>(point)};
  const int more = point < 0x800 ? 1 : point < 0x10000 ? 2 : 3;
  std::string text(1, static_cast<char>(0xff80 >> more | point >> (6 * more)));
  for (int i = more - 1; i >= 0; --i) text += static_cast<char>(0x80 | (point >> (6 * i) & 0x3f));
  return text;
}

std::string DecodeLegacyEscape(std::string_view code) {
  static constexpr std::array<std::pair<std::string_view, char>, 8> kEscapes = {{{"SP", '@'},
                                                                                 {"BP", '*'},
                                                                                 {"RF", '&'},
                                                                                 {"LT", '<'},
                                                                                 {"GT", '>'},
                                                                                 {"LP", '('},
                                                                                 {"RP", ')'},
                                                                                 {"C", ','}}};
  for (const auto& [escape, character] : kEscapes) {
    if (code == escape) return {character};
  }
  const auto point =
      code.starts_with('u') ? ParseInteger<uint32_t>(code.substr(1), 16) : std::nullopt;
  if (point && *point >= ' ' && *point <= 0x10ffff) return ToUtf8(*point);
  return '$' + std::string(code) + '$';
}

void AppendLegacyPart(std::string_view part, std::string& name) {
  if (part.starts_with("_$")) part.remove_prefix(1);
  while (!part.empty()) {
    if (part.starts_with("..")) {
      name += "::";
      part.remove_prefix(2);
    } else if (part.starts_with('$')) {
      part.remove_prefix(1);
      name += DecodeLegacyEscape(TakeUntil(part, '$'));
    } else {
      name += part.front();
      part.remove_prefix(1);
    }
  }
}

}  // namespace

// A legacy name is a C++ nested name whose last part is "h" and a 64-bit hash.
std::optional<std::string> DemangleLegacyRust(std::string_view symbol) {
  if (!symbol.starts_with("_ZN") || symbol.find("17h") == std::string_view::npos)
    return std::nullopt;
  std::string_view parts = symbol.substr(3);
  std::string name;
  while (const std::optional<std::string_view> part = TakeLegacyPart(parts)) {
    if ((parts == "E" || parts.starts_with("E.")) && part->size() == 17 && part->front() == 'h' &&
        ParseInteger<uint64_t>(part->substr(1), 16)) {
      return name;
    }
    if (!name.empty()) name += "::";
    AppendLegacyPart(*part, name);
  }
  return std::nullopt;
}

}  // namespace everflame

#include "userspace/render/columns.h"

#include <fmt/core.h>

#include <bit>
#include <clocale>
#include <cstdint>
#include <cwchar>
#include <vector>

#include "userspace/base/text.h"

namespace everflame {
namespace {

struct Glyph {
  std::string text;
  size_t columns;
};

// Negative if it is not to be sent to a terminal.
int ColumnsOf(uint32_t code) {
  const bool is_formatting = (code >= 0x200b && code <= 0x200f) ||
                             (code >= 0x2028 && code <= 0x202e) ||
                             (code >= 0x2060 && code <= 0x206f) || code == 0x61c || code == 0xfeff;
  if (is_formatting) return -1;
  // The user's locale may be unset, as under sudo.
  static const locale_t kUtf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
  const locale_t previous = uselocale(kUtf8);
  const int columns = wcwidth(static_cast<wchar_t>(code));
  uselocale(previous);
  return columns;
}

std::vector<Glyph> ToGlyphs(std::string_view text) {
  const std::string printable = ToPrintable(text);
  std::vector<Glyph> glyphs;
  for (size_t i = 0; i < printable.size();) {
    const auto lead = static_cast<uint8_t>(printable[i]);
    const size_t length = std::max(1, std::countl_one(lead));
    uint32_t code = lead & (0xffU >> length);
    for (size_t next = 1; next < length; ++next) code = code << 6 | (printable[i + next] & 0x3f);
    if (const int columns = length == 1 ? 1 : ColumnsOf(code); columns >= 0) {
      glyphs.push_back({printable.substr(i, length), static_cast<size_t>(columns)});
    } else {
      for (const char c : fmt::format("\\u{:04x}", code)) glyphs.push_back({{c}, 1});
    }
    i += length;
  }
  return glyphs;
}

// Takes glyphs from `next` on while they fit, and returns the first that does not.
template <typename Iterator>
Iterator TakeGlyphs(Iterator next, const Iterator& end, size_t& columns) {
  for (; next != end && next->columns <= columns; ++next) columns -= next->columns;
  return next;
}

template <typename Iterator>
std::string JoinGlyphs(Iterator next, Iterator end) {
  std::string text;
  for (; next != end; ++next) text += next->text;
  return text;
}

}  // namespace

std::string ShortenToColumns(std::string_view text, size_t columns) {
  constexpr std::string_view kGap = "...";
  const std::vector<Glyph> glyphs = ToGlyphs(text);
  size_t room = columns;
  const auto fitting = TakeGlyphs(glyphs.begin(), glyphs.end(), room);
  if (fitting == glyphs.end() || columns <= kGap.size()) return JoinGlyphs(glyphs.begin(), fitting);
  const size_t head_columns = (columns - kGap.size()) / 3;
  room = head_columns;
  const auto head_end = TakeGlyphs(glyphs.begin(), glyphs.end(), room);
  room += columns - kGap.size() - head_columns;
  const auto tail = TakeGlyphs(glyphs.rbegin(), glyphs.rend(), room).base();
  return JoinGlyphs(glyphs.begin(), head_end).append(kGap) + JoinGlyphs(tail, glyphs.end());
}

std::string FitToColumns(std::string_view text, size_t columns) {
  const std::vector<Glyph> glyphs = ToGlyphs(text);
  const auto end = TakeGlyphs(glyphs.begin(), glyphs.end(), columns);
  return JoinGlyphs(glyphs.begin(), end).append(columns, ' ');
}

}  // namespace everflame

#include "userspace/base/json_text.h"

#include <fmt/core.h>

#include <nlohmann/json.hpp>

namespace everflame {
namespace {

std::string DumpWithoutMarkup(std::string_view text, bool ascii_only) {
  const std::string json =
      nlohmann::json(text).dump(-1, ' ', ascii_only, nlohmann::json::error_handler_t::replace);
  std::string safe;
  safe.reserve(json.size());
  for (size_t i = 0; i < json.size(); ++i) {
    // JSON allows U+0080 to U+009F as they are, but terminals obey them.
    const bool is_control = json[i] == '\xc2' && static_cast<uint8_t>(json[i + 1]) < 0xa0;
    if (is_control || json[i] == '<') {
      i += is_control ? 1 : 0;
      safe += fmt::format("\\u{:04x}", static_cast<uint8_t>(json[i]));
    } else {
      safe += json[i];
    }
  }
  return safe;
}

}  // namespace

std::string JsonString(std::string_view text) { return DumpWithoutMarkup(text, false); }

std::string AsciiJsonString(std::string_view text) { return DumpWithoutMarkup(text, true); }

}  // namespace everflame

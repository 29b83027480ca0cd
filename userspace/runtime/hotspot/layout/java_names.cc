#include "userspace/runtime/hotspot/layout/java_names.h"

#include <algorithm>
#include <cstdint>

#include "userspace/base/text.h"

namespace everflame::hotspot {
namespace {

std::string_view PrimitiveName(char descriptor) {
  constexpr std::pair<char, std::string_view> kPrimitives[] = {
      {'B', "byte"}, {'C', "char"}, {'D', "double"}, {'F', "float"},
      {'I', "int"},  {'J', "long"}, {'S', "short"},  {'Z', "boolean"}};
  for (const auto& [letter, name] : kPrimitives) {
    if (letter == descriptor) return name;
  }
  return {};
}

std::string_view WithoutSerialNumbers(std::string_view name) {
  for (const std::string_view hidden : {"+0x", "/0x"}) name = name.substr(0, name.find(hidden));
  constexpr std::string_view kLambda = "$$Lambda";
  if (const size_t lambda = name.rfind(kLambda); lambda != std::string_view::npos) {
    const std::string_view rest = name.substr(lambda + kLambda.size());
    if (rest.find_first_not_of("$/0123456789") == std::string_view::npos)
      name.remove_suffix(rest.size());
  }
  const std::string_view stem = name.substr(0, name.find_last_not_of("0123456789") + 1);
  const bool is_accessor =
      stem.find("/reflect/Generated") != std::string_view::npos && stem.ends_with("Accessor");
  return is_accessor ? stem : name;
}

}  // namespace

std::optional<std::string> FromModifiedUtf8(std::string_view text) {
  std::string utf8;
  while (!text.empty()) {
    const auto byte = [&](size_t i) { return uint32_t{static_cast<uint8_t>(text[i])}; };
    if (byte(0) < 0x20) return std::nullopt;
    if (text.size() < 6 || byte(0) != 0xed || byte(1) < 0xa0 || byte(3) != 0xed) {
      utf8 += text[0];
      text.remove_prefix(1);
      continue;
    }
    const uint32_t code = 0x10000 + ((byte(1) & 0xf) << 16 | (byte(2) & 0x3f) << 10 |
                                     (byte(4) & 0xf) << 6 | (byte(5) & 0x3f));
    utf8 += static_cast<char>(0xf0 | code >> 18);
    for (const int shift : {12, 6, 0}) utf8 += static_cast<char>(0x80 | (code >> shift & 0x3f));
    text.remove_prefix(6);
  }
  if (ToValidUtf8(utf8) != utf8) return std::nullopt;
  return utf8;
}

std::string JavaClassName(std::string_view internal_name) {
  const size_t dimensions = std::min(internal_name.find_first_not_of('['), internal_name.size());
  std::string_view element = internal_name.substr(dimensions);
  if (dimensions > 0 && element.size() == 1) {
    element = PrimitiveName(element[0]);
  } else if (dimensions > 0 && element.starts_with('L') && element.ends_with(';')) {
    element = element.substr(1, element.size() - 2);
  }
  std::string name(WithoutSerialNumbers(element));
  std::ranges::replace(name, '/', '.');
  for (size_t i = 0; i < dimensions; ++i) name += "[]";
  return name;
}

}  // namespace everflame::hotspot

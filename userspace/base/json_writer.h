#pragma once

#include <fmt/core.h>

#include <cmath>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

namespace everflame {

// Writes compact JSON straight to text, since a tree of values takes ten times the memory. Its
// strings are as safe as JsonString's.
//
//   json.Object().Member("pid", 7).Array("stack").Value("main").End().End();
class JsonWriter {
 public:
  enum class Charset { kUtf8, kAscii };

  explicit JsonWriter(Charset charset = Charset::kUtf8) : charset_(charset) {}

  // Each of these lasts until its End().
  JsonWriter& Object() { return Open('{', '}'); }
  JsonWriter& Array() { return Open('[', ']'); }
  JsonWriter& Object(std::string_view key) { return Key(key).Object(); }
  JsonWriter& Array(std::string_view key) { return Key(key).Array(); }
  JsonWriter& End();

  JsonWriter& Key(std::string_view key);
  // A value that is JSON already.
  JsonWriter& Raw(std::string_view json);

  // A string, a number, a bool, or an optional, a map or a list of those. What is absent or not
  // finite is null.
  template <typename T>
  JsonWriter& Value(const T& value) {
    if constexpr (std::is_convertible_v<T, std::string_view>) {
      return String(value);
    } else if constexpr (std::is_floating_point_v<T>) {
      return Raw(std::isfinite(value) ? fmt::format("{}", value) : "null");
    } else if constexpr (std::is_integral_v<T>) {
      return Raw(fmt::format("{}", value));
    } else if constexpr (requires { value.has_value(); }) {
      return value ? Value(*value) : Raw("null");
    } else if constexpr (requires { typename T::mapped_type; }) {
      Object();
      for (const auto& [key, each] : value) Member(key, each);
      return End();
    } else {
      Array();
      for (const auto& each : value) Value(each);
      return End();
    }
  }

  template <typename T>
  JsonWriter& Member(std::string_view key, const T& value) {
    return Key(key).Value(value);
  }
  // Left out if it is empty or absent.
  template <typename T>
  JsonWriter& MemberIfAny(std::string_view key, const T& value) {
    return value == T{} ? *this : Member(key, value);
  }
  // An array with an object for each item, whose members `write(item, *this)` adds.
  template <typename Items, typename Write>
  JsonWriter& Objects(std::string_view key, const Items& items, const Write& write) {
    Array(key);
    for (const auto& item : items) {
      write(item, Object());
      End();
    }
    return End();
  }

  // The text since the last call, so a long document can be sent in parts.
  std::string Take() { return std::exchange(text_, {}); }

 private:
  JsonWriter& Open(char opening, char closing);
  JsonWriter& String(std::string_view text);

  Charset charset_;
  std::string text_;
  std::string closings_;
  bool needs_comma_ = false;
};

}  // namespace everflame

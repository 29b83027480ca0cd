#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace everflame::hotspot {

// Class files spell characters above U+FFFF as two surrogates. Nothing if the bytes cannot be a
// name, as when they were read from memory that has been reused.
std::optional<std::string> FromModifiedUtf8(std::string_view text);

// "java/util/Map$Entry" as "java.util.Map$Entry" and "[[B" as "byte[][]". The addresses and serial
// numbers in the names of generated classes are dropped, so that two runs give the same names.
std::string JavaClassName(std::string_view internal_name);

}  // namespace everflame::hotspot

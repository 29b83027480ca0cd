#pragma once

#include <string>
#include <string_view>

namespace everflame {

// A string in quotes, as JsonWriter writes it. It is valid UTF-8 and holds no '<' or control code,
// so it is safe inside an HTML script element and on a terminal.
std::string JsonString(std::string_view text);
std::string AsciiJsonString(std::string_view text);

}  // namespace everflame

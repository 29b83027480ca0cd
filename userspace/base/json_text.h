#pragma once

#include <string>
#include <string_view>
#include <vector>

// Pieces of JSON, for documents too large to build as a tree first. They are valid UTF-8 and hold
// no '<' or control code, so they are safe inside an HTML script element and on a terminal.
namespace everflame {

std::string JsonString(std::string_view text);
std::string JsonStrings(const std::vector<std::string>& texts);

}  // namespace everflame

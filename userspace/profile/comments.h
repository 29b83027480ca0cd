#pragma once

#include <string_view>

namespace everflame {

// For the collector, until it fills Profile::omissions.
constexpr std::string_view kTruncatedComment = "stacks truncated";
constexpr std::string_view kChildrenComment =
    "-p leaves out the children that were already running: ";

}  // namespace everflame

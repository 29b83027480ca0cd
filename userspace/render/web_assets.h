#pragma once

#include <string_view>

namespace everflame {

// The content of a file of userspace/web, as it was at build time; empty if there is none.
std::string_view WebAsset(std::string_view name);

}  // namespace everflame

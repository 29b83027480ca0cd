#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace everflame {

// Nothing if `symbol` is no Itanium C++ name, or nests too deeply.
std::optional<std::string> DemangleCxx(std::string_view symbol);

}  // namespace everflame

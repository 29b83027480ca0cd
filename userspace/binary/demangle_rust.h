#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace everflame {

// Reads both of Rust's schemes. Nothing for other names, or one that would expand without measure.
std::optional<std::string> DemangleRust(std::string_view symbol);

}  // namespace everflame

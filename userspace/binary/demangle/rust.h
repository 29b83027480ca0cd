#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace everflame {

// One for each of Rust's schemes. Nothing for other names, or one that nests too deeply.
std::optional<std::string> DemangleLegacyRust(std::string_view symbol);
std::optional<std::string> DemangleRustV0(std::string_view symbol);

}  // namespace everflame

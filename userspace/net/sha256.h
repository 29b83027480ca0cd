#pragma once

#include <string>
#include <string_view>

namespace everflame {

// The 32 bytes of the digest.
std::string Sha256(std::string_view bytes);

}  // namespace everflame

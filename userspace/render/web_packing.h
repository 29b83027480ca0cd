#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace everflame {

// Appends numbers as web/common/profile.js reads them: five bits a character, lowest first. The
// second half of the alphabet says that more follow.
template <typename... Numbers>
void Pack(std::string& packed, Numbers... numbers) {
  constexpr std::string_view kDigits =
      "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  for (uint64_t number : {static_cast<uint64_t>(numbers)...}) {
    for (; number >= 32; number /= 32) packed += kDigits[32 + number % 32];
    packed += kDigits[number];
  }
}

}  // namespace everflame

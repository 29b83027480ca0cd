#pragma once

#include <cstdint>
#include <string_view>

namespace everflame {

// FNV-1a. Unlike Abseil's hashes, it is the same in every run.
inline uint64_t StableHash(std::string_view text) {
  uint64_t hash = 0xcbf29ce484222325;
  for (const unsigned char letter : text) hash = (hash ^ letter) * 0x100000001b3;
  return hash;
}

}  // namespace everflame

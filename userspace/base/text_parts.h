#pragma once

#include <cstdint>
#include <functional>
#include <string>

namespace everflame {

// A text that need not be in memory all at once. Each call appends its next part, and says whether
// another may follow. It owns all that it reads.
using TextParts = std::function<bool(std::string& text)>;

// Returns whether another part may follow.
inline bool AppendParts(const TextParts& parts, std::string& text, size_t enough_bytes = SIZE_MAX) {
  while (text.size() < enough_bytes) {
    if (!parts(text)) return false;
  }
  return true;
}

inline std::string JoinParts(const TextParts& parts) {
  std::string text;
  AppendParts(parts, text);
  return text;
}

}  // namespace everflame

#pragma once

#include <cstdint>
#include <string>

namespace everflame {

// A stretch of Unix time. Zeros stand for none.
struct UnixRange {
  bool operator==(const UnixRange&) const = default;
  int64_t length_ns() const { return to_ns - from_ns; }
  // Makes it hold `other` too, unless that is none or runs backwards.
  void Widen(UnixRange other);
  // For people: "from 2026-03-01T03:12:00Z to 2026-03-01T03:13:00Z".
  std::string Text() const;

  int64_t from_ns = 0;
  int64_t to_ns = 0;
};

}  // namespace everflame

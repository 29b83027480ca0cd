#pragma once

#include <array>
#include <cstdint>
#include <cstring>
#include <optional>

#include "userspace/base/byte_reader.h"

namespace everflame {

// A view of the stack bytes that were copied with a sample. They may hold secrets: never log or
// keep them.
struct StackCopy {
  struct Segment {
    uint64_t address = 0;
    Bytes bytes;
  };

  // The stack that the thread was on and, if it had switched to that one for a signal or for Go's
  // runtime, the one that it came from.
  std::array<Segment, 2> segments;

  // Where a goroutine will go on, while its thread works for it on Go's system stack.
  struct Goroutine {
    uint64_t sp = 0;
    uint64_t pc = 0;
  } goroutine;

  std::optional<uint64_t> ReadWord(uint64_t address) const {
    for (const Segment& segment : segments) {
      const uint64_t offset = address - segment.address;
      if (offset >= segment.bytes.size() || segment.bytes.size() - offset < 8) continue;
      uint64_t word = 0;
      std::memcpy(&word, segment.bytes.data() + offset, sizeof(word));
      return word;
    }
    return std::nullopt;
  }
};

}  // namespace everflame

#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstring>
#include <optional>

#include "userspace/base/byte_reader.h"

namespace everflame {

// A view of the stack bytes that were copied with a sample. They may hold secrets: never log or
// keep them.
struct StackCopy {
  static constexpr size_t kPieceBytes = 1024;

  struct Segment {
    bool Spans(uint64_t at) const { return at - address <= bytes.size() + bytes_beyond; }
    bool IsUnreadable(uint64_t offset) const {
      const size_t piece = first_piece + offset / kPieceBytes;
      return piece / 8 < unreadable.size() && (unreadable[piece / 8] >> piece % 8 & 1) != 0;
    }

    uint64_t address = 0;
    Bytes bytes;
    uint64_t bytes_beyond = 0;  // From the end of the copy to the top of the stack.
    Bytes unreadable;           // A bit for each piece that the kernel could not copy, if any.
    size_t first_piece = 0;     // This segment's, among those bits.
  };

  // Why a word of the stack is not in the copy.
  enum class Gap : uint8_t { kUnreadable, kBeyondCopy };

  class GapFiller {
   public:
    virtual ~GapFiller() = default;
    virtual std::optional<uint64_t> ReadWord(uint64_t address, Gap gap, uint64_t top) = 0;
  };

  // Where a goroutine will go on, while its thread works for it on Go's system stack.
  struct Goroutine {
    uint64_t sp = 0;
    uint64_t pc = 0;
  };

  // The stack that the thread was on and, if it had switched to that one for a signal or for Go's
  // runtime, the one that it came from. Else the second may be the outer end of the first.
  std::array<Segment, 2> segments;
  Goroutine goroutine;
  GapFiller* filler = nullptr;  // May be null.
  // How far into the first segment's stack anybody has tried to read.
  mutable uint64_t bytes_needed = 0;

  std::optional<uint64_t> ReadWord(uint64_t address) const {
    if (segments[0].Spans(address)) {
      bytes_needed = std::max(bytes_needed, address - segments[0].address + 8);
    }
    for (const Segment& segment : segments) {
      const uint64_t offset = address - segment.address;
      if (offset >= segment.bytes.size() || segment.bytes.size() - offset < 8) continue;
      if (segment.IsUnreadable(offset) || segment.IsUnreadable(offset + 7)) {
        return Fill(segment, address, Gap::kUnreadable);
      }
      uint64_t word = 0;
      std::memcpy(&word, segment.bytes.data() + offset, sizeof(word));
      return word;
    }
    for (const Segment& segment : segments) {
      if (segment.Spans(address) && segment.Spans(address + 8)) {
        return Fill(segment, address, Gap::kBeyondCopy);
      }
    }
    return std::nullopt;
  }

 private:
  std::optional<uint64_t> Fill(const Segment& segment, uint64_t address, Gap gap) const {
    if (filler == nullptr) return std::nullopt;
    return filler->ReadWord(address, gap,
                            segment.address + segment.bytes.size() + segment.bytes_beyond);
  }
};

}  // namespace everflame

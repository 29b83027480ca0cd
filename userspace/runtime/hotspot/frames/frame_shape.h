#pragma once

#include <cstdint>
#include <optional>

#include "userspace/base/byte_reader.h"

// Reads the code that HotSpot generates. Each architecture implements this.
namespace everflame::hotspot {

// How much of a compiled method's frame exists at one instruction.
struct FrameShape {
  uint32_t depth = 0;    // From the stack pointer to the return address, in bytes.
  bool fp_saved = true;  // The caller's frame pointer is in the frame, not in its register.
  bool in_body = true;   // False while the frame is being built or taken down.

  static FrameShape Complete(uint32_t frame_bytes);
  bool operator==(const FrameShape&) const = default;
};

constexpr size_t kShapeLookaheadBytes = 384;

// Reads on from an instruction to see what is still to happen to the stack pointer. That finds
// prologues, epilogues, and slow paths that have spilt registers below the frame.
FrameShape TraceFrameShape(Bytes code, uint32_t frame_bytes, bool near_entry);

// The call instruction that ends where `code` does, at `return_address`.
struct CallSite {
  bool is_call = false;
  uint64_t target = 0;  // 0 if it is not in the code.
};
constexpr size_t kCallSiteBytes = 16;
CallSite DecodeCallBefore(Bytes code, uint64_t return_address);

}  // namespace everflame::hotspot

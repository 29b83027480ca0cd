#pragma once

#include <cstdint>
#include <span>

#include "userspace/binary/unwind_table.h"
#include "userspace/frames/frame_unwinder.h"
#include "userspace/unwind/file_code.h"

namespace everflame {

// One executable mapping.
struct CodeRegion {
  uint64_t start = 0;
  uint64_t end = 0;
  uint64_t bias = 0;               // A process address less this is a Frame::position.
  const FileCode* file = nullptr;  // Null for anonymous memory, which holds generated code.
  UnwindTable* table = nullptr;    // May be null.
};

// What a walk needs to know about the sampled process.
class AddressSpace {
 public:
  virtual ~AddressSpace() = default;

  // Null outside executable mappings. The region must stay valid for the whole walk.
  virtual const CodeRegion* FindRegion(uint64_t address) = 0;
  virtual Frame NameGeneratedCode(uint64_t address) = 0;
  // Reads the live process, which costs a system call and fails once the process has exited.
  // Returns the number of bytes read.
  virtual size_t ReadCode(uint64_t address, std::span<uint8_t> out) = 0;
  // Usually none. They must stay the same for the whole walk.
  virtual std::span<FrameUnwinder* const> unwinders() { return {}; }
};

}  // namespace everflame

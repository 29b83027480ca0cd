#pragma once

#include <optional>
#include <span>

#include "bpf/abi/record.h"
#include "userspace/frames/arch/x86_64/registers.h"
#include "userspace/frames/stack_copy.h"
#include "userspace/process/memory.h"

namespace everflame {

// One record from the kernel, with the stacks that follow it. It points into the ring.
struct RecordView {
  // Nothing if the sizes do not add up. `bytes` must be 8-byte aligned.
  static std::optional<RecordView> Parse(Bytes bytes);

  const record* operator->() const { return header; }
  bool Has(record_flag flag) const { return (header->flags & flag) != 0; }
  int64_t time_ns() const { return static_cast<int64_t>(header->time_ns); }
  Registers UserRegisters() const;
  // For a checkpoint, which has no copy: a stack that is all gap.
  StackCopy LocateUserStack(const ProcessMemory& memory) const;
  // Whether the kernel has counted it among the samples taken.
  bool IsSample() const {
    return header->kind == RECORD_ON_CPU || header->kind == RECORD_WAIT ||
           header->kind == RECORD_ALLOCATION;
  }

  const record* header = nullptr;
  std::span<const uint64_t> kernel_stack;  // Leaf first.
  StackCopy user_stack;
};

}  // namespace everflame

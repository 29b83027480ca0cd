#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "bpf/abi/record.h"
#include "userspace/frames/registers.h"
#include "userspace/frames/stack_copy.h"
#include "userspace/process/memory.h"

namespace everflame {

// A wait that lasted until `end_ns`: first blocked, then runnable.
struct Wait {
  int64_t length_ns() const { return blocked_ns + runqueue_ns; }
  int64_t start_ns() const { return end_ns - length_ns(); }

  int64_t end_ns = 0;
  int64_t blocked_ns = 0;
  int64_t runqueue_ns = 0;
  int64_t throttled_ns = 0;  // A part of runqueue_ns.
};

// One record from the kernel, decoded. What its sections did not have is zero or empty. The stacks
// and `sections` point into the ring.
struct Record {
  // Nothing if the sizes do not add up. `bytes` must be 8-byte aligned.
  static std::optional<Record> Decode(Bytes bytes);

  bool Has(record_flag flag) const { return (flags & flag) != 0; }
  // Whether the kernel has counted it among the samples taken.
  bool IsSample() const {
    return kind == RECORD_ON_CPU || kind == RECORD_WAIT || kind == RECORD_WAKE ||
           kind == RECORD_ALLOCATION;
  }
  bool IsProbeHit() const { return kind == RECORD_PAUSE_POINT || kind == RECORD_ALLOCATION; }
  // For a checkpoint, which has no copy: a stack that is all gap.
  StackCopy LocateUserStack(const ProcessMemory& memory) const;
  // The content of a section that only one runtime understands. Empty if there is none.
  Bytes FindSection(uint32_t tag) const;
  // One for each hierarchy, without the cgroups that our own cgroup namespace lies in.
  std::vector<std::string> CgroupPaths() const;

  record_kind kind = RECORD_ON_CPU;
  uint16_t flags = 0;
  int64_t time_ns = 0;
  thread_identity who{};
  int64_t tracked_since_ns = 0;

  int64_t weight = 0;  // The time, or the bytes, that a sample stands for.
  Wait wait;
  uint32_t quota_millicores = 0;  // The last CPU quota that held the thread back.
  wait_end ended{};
  wake woke{};
  thread_totals totals{};
  pid_t parent_pid = 0;
  probe_hit probe{};
  Registers registers;
  int32_t syscall = -1;
  uint32_t file_mode = 0;
  std::span<const uint64_t> kernel_stack;  // Leaf first.
  StackCopy user_stack;
  bool is_stack_blind = false;  // Its top is unknown, as on a fiber.
  stack_clues clues{};
  uint32_t wait_ticket = 0;
  bool has_cgroups = false;
  Bytes sections;
};

}  // namespace everflame

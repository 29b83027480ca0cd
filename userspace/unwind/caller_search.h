#pragma once

#include <cstdint>
#include <optional>

#include "userspace/unwind/address_space.h"

namespace everflame {

// Steps out of frames for which there is no exact rule, and checks each caller that it finds.
// A step leaves the cursor alone unless its result is kContinue. One search serves one walk.
// Each architecture implements it.
class CallerSearch {
 public:
  CallerSearch(const StackCopy& stack, AddressSpace& space) : stack_(stack), space_(space) {}

  // For a rule of any kind but kExact.
  Step StepInFile(const UnwindRule& rule, const CodeRegion& region, Cursor& cursor);
  Step StepInGeneratedCode(Cursor& cursor);

  // The caller's frame, if the word at `slot` could be the return address. It may well be stale.
  std::optional<Cursor> GuessCaller(const Cursor& cursor, uint64_t slot);

 private:
  Step StepByCheckedRule(const UnwindRule& rule, Cursor& cursor);
  Step StepToOwnCaller(const UnwindRule& rule, Cursor& cursor);
  Step StepByFramePointer(Cursor& cursor);
  Step StepBelowFramePointer(uint64_t function_start, const CodeRegion& region, Cursor& cursor);
  Step StepOutOfMorestack(Cursor& cursor);
  bool IsInGoPrologue(uint64_t return_address);
  bool IsReturnAddress(uint64_t address);

  const StackCopy& stack_;
  AddressSpace& space_;
  bool has_left_goroutine_ = false;
};

}  // namespace everflame

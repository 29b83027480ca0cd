#pragma once

#include "userspace/binary/unwind_rule.h"

namespace everflame {

// What a call preserves besides the two pointers.
inline constexpr RegisterMask kPreservedRegisters = 1U << kRbx | 0xfU << kR12;

// A frame whose return address lies just below base register + `cfa_offset`.
inline UnwindRule RuleForFrame(UnwindRule::Kind kind, uint8_t base_register, int32_t cfa_offset) {
  UnwindRule rule{.kind = kind, .is_plain = true};
  rule.cfa = {.kind = ValueRule::Kind::kRegister, .number = base_register, .operand = cfa_offset};
  rule.AddSaved(kReturnAddressRegister, -8);
  return rule;
}

}  // namespace everflame

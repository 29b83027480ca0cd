#pragma once

#include <absl/container/inlined_vector.h>

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

#include "userspace/base/arch/machine.h"
#include "userspace/base/byte_reader.h"

namespace everflame {

// Where a value of the caller is found. The CFA is the caller's stack pointer before its call.
struct ValueRule {
  enum class Kind : uint8_t {
    kSavedAtOffset,      // In memory at CFA + operand.
    kOffset,             // CFA + operand.
    kRegister,           // Register `number` + operand.
    kSavedAtExpression,  // In memory where the expression points.
    kExpression,
  };

  Kind kind = Kind::kSavedAtOffset;
  uint8_t target = 0;   // The register that gets the value.
  uint16_t number = 0;  // A register, or the length of an expression.
  int32_t operand = 0;  // An offset, or the position of an expression in its UnwindRule.

  bool operator==(const ValueRule&) const = default;

  template <typename H>
  friend H AbslHashValue(H hash, const ValueRule& rule) {
    return H::combine(std::move(hash), rule.kind, rule.target, rule.number, rule.operand);
  }
};

// How to get from the frame at one instruction to its caller.
struct UnwindRule {
  enum class Kind : uint8_t {
    kUnknown,
    kRoot,
    kExact,          // From the compiler's tables, or from the kernel's layout of a signal frame.
    kInferred,       // From reading the machine code. The caller that it gives needs checking.
    kBetweenStacks,  // The thread is jumping to another frame or stack, so no caller can be
                     // trusted.
    // libgcc is overwriting this frame's saved registers with a handler's, the return address last.
    kInstallingHandler,
    // Go's runtime may have left the caller's stack, and only the frame pointer leads back:
    kSwitchedWithFrame,     // it points at this function's frame;
    kSwitchedWithoutFrame,  // it points at the caller's frame.
    kSwitchedCallback,      // As the first, but the values below lead to an outer Go frame.
    kGrowsGoStack,          // runtime.morestack: only the goroutine's saved context leads back.
    kYieldsGoroutine,  // As kExact, but the thread gives up its goroutine here and finds another.
  };

  // At the front, so that a plain rule still ends with the return address.
  void AddSaved(uint8_t target, int32_t offset) {
    values.insert(values.begin(), {.target = target, .operand = offset});
  }

  Bytes Expression(const ValueRule& value) const {
    return AsBytes(expressions).subspan(value.operand, value.number);
  }

  bool operator==(const UnwindRule&) const = default;

  template <typename H>
  friend H AbslHashValue(H hash, const UnwindRule& rule) {
    return H::combine(std::move(hash), rule.kind, rule.interrupts_caller, rule.starts_thread,
                      rule.position_offset, rule.lost_registers, rule.cfa, rule.values,
                      rule.expressions, rule.function_start);
  }

  Kind kind = Kind::kUnknown;
  // The CFA is a register plus an offset, all values are saved at offsets from it, and the last of
  // them is the return address.
  bool is_plain = false;
  bool interrupts_caller = false;   // The caller made no call: a signal stopped it.
  bool starts_thread = false;       // Just after `clone`: a root if the call returned zero.
  int8_t position_offset = 0;       // From the program counter to the address that names the frame.
  RegisterMask lost_registers = 0;  // Registers that are neither lost nor listed are kept.
  ValueRule cfa;                    // kRegister or kExpression.
  absl::InlinedVector<ValueRule, 7> values;
  std::string expressions;
  uint64_t function_start = 0;  // An ELF address, for kSwitchedWithoutFrame.
};

}  // namespace everflame

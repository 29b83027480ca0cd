#include "userspace/unwind/rule_step.h"

#include "userspace/unwind/dwarf_expression.h"

namespace everflame {
namespace {

std::optional<uint64_t> Compute(const UnwindRule& rule, const ValueRule& value,
                                std::optional<uint64_t> cfa, const Registers& registers,
                                const StackCopy& stack) {
  switch (value.kind) {
    case ValueRule::Kind::kSavedAtOffset:
      return cfa ? stack.ReadWord(*cfa + value.operand) : std::nullopt;
    case ValueRule::Kind::kOffset:
      return cfa ? std::optional(*cfa + value.operand) : std::nullopt;
    case ValueRule::Kind::kRegister: {
      const std::optional<uint64_t> base = registers.Get(value.number);
      return base ? std::optional(*base + value.operand) : std::nullopt;
    }
    case ValueRule::Kind::kSavedAtExpression: {
      const auto address = EvaluateExpression(rule.Expression(value), registers, stack, cfa);
      return address ? stack.ReadWord(*address) : std::nullopt;
    }
    case ValueRule::Kind::kExpression:
      return EvaluateExpression(rule.Expression(value), registers, stack, cfa);
  }
  return std::nullopt;
}

// A register that cannot be restored is merely unknown: most walks never need it.
void Restore(Registers& registers, unsigned number, std::optional<uint64_t> value) {
  if (value) {
    registers.Set(number, *value);
  } else {
    registers.Forget(number);
  }
}

[[gnu::noinline]] Step StepByAnyRule(const UnwindRule& rule, const StackCopy& stack,
                                     Cursor& cursor) {
  const Registers& callee = cursor.registers;
  const std::optional<uint64_t> cfa = Compute(rule, rule.cfa, std::nullopt, callee, stack);
  if (!cfa) return Step::kBadFrame;
  Registers caller = callee;
  caller.ForgetEach(rule.lost_registers);
  caller.Set(kSpRegister, *cfa);
  for (const ValueRule& value : rule.values) {
    Restore(caller, value.target, Compute(rule, value, cfa, callee, stack));
  }
  Restore(caller, kPcRegister, caller.Get(kReturnAddressRegister));
  if (!caller.HasPcAndSp()) return Step::kOutsideCopy;
  // A leaf may hold its return address in a register, as vfork does, and have no frame at all.
  const bool may_stay = cursor.interrupted && caller.pc() != callee.pc();
  if (!rule.interrupts_caller && !may_stay && !IsOuterFrame(stack, callee.sp(), caller.sp())) {
    return Step::kBadFrame;
  }
  cursor = {caller, rule.interrupts_caller};
  return Step::kContinue;
}

}  // namespace

// Nearly every frame is plain, and is restored in place: copying the registers would cost more
// than all the rest.
Step StepByRule(const UnwindRule& rule, const StackCopy& stack, Cursor& cursor) {
  if (!rule.is_plain) return StepByAnyRule(rule, stack, cursor);
  Registers& registers = cursor.registers;
  const std::optional<uint64_t> base = registers.Get(rule.cfa.number);
  if (!base) return Step::kBadFrame;
  const uint64_t cfa = *base + rule.cfa.operand;
  if (!IsOuterFrame(stack, registers.sp(), cfa)) return Step::kBadFrame;
  const std::optional<uint64_t> return_address = stack.ReadWord(cfa + rule.values.back().operand);
  if (!return_address) return Step::kOutsideCopy;

  registers.ForgetEach(rule.lost_registers);
  registers.Set(kSpRegister, cfa);
  registers.Set(kPcRegister, *return_address);
  for (const ValueRule& value : std::span(rule.values).first(rule.values.size() - 1)) {
    Restore(registers, value.target, stack.ReadWord(cfa + value.operand));
  }
  cursor.interrupted = rule.interrupts_caller;
  return Step::kContinue;
}

}  // namespace everflame

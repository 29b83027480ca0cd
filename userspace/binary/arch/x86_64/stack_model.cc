#include "userspace/binary/arch/x86_64/stack_model.h"

#include <dwarf.h>

#include <algorithm>
#include <cstdlib>

#include "userspace/binary/arch/x86_64/frame_rule.h"

namespace everflame {
namespace {

constexpr int64_t kMaxModelledFrameBytes = 1 << 24;

// rbx, rbp and r12 to r15. Only rbp has another number in DWARF.
constexpr std::array<uint8_t, 6> kCalleeSavedRegisters = {3, Instruction::kRbp, 12, 13, 14, 15};

}  // namespace

bool StackModel::LinksFrame(const Instruction& instruction) {
  const auto has = [&](uint16_t opcode, uint8_t reg, uint8_t rm) {
    return instruction.opcode == opcode && instruction.reg == reg && instruction.rm == rm;
  };
  return has(0x89, Instruction::kRsp, Instruction::kRbp) ||
         has(0x8b, Instruction::kRbp, Instruction::kRsp);
}

void StackModel::Execute(const Instruction& instruction) {
  const uint16_t opcode = instruction.opcode;
  const Address memory = ValueOf(instruction.base) + instruction.displacement;
  if ((opcode & 0xfff8) == 0x50) return Push(instruction.reg);
  if ((opcode & 0xfff8) == 0x58) return Pop(instruction.reg);
  switch (opcode) {
    case 0x68:  // push $n
    case 0x6a:
    case 0x9c:  // pushf
      return Push(Instruction::kNoRegister);
    case 0xff:
      if (instruction.extension() == 6) Push(Instruction::kNoRegister);
      return;
    case 0x8f:  // pop to memory
    case 0x9d:  // popf
      return Pop(Instruction::kNoRegister);
    case 0xc9:  // leave
      sp_ = bp_;
      return Pop(Instruction::kRbp);
    case 0xc8:  // enter
    case 0x94:  // xchg %rax, %rsp
      return Assign(Instruction::kRsp, {});
    case 0x8d:  // lea
      return Assign(instruction.reg, memory);
    case 0x89:  // mov from a register
      return Assign(instruction.rm, ValueOf(instruction.reg));
    case 0x8b:  // mov to a register
                // V8 leaves a frame by loading rbp from it.
      if (instruction.reg == Instruction::kRbp && memory.is_known())
        return Load(instruction.reg, memory);
      return Assign(instruction.reg, ValueOf(instruction.rm));
    default:
      return ExecuteArithmetic(instruction);
  }
}

void StackModel::ExecuteArithmetic(const Instruction& instruction) {
  constexpr uint8_t kAdd = 0;
  constexpr uint8_t kSubtract = 5;
  constexpr uint8_t kCompare = 7;
  const uint16_t opcode = instruction.opcode;
  if (opcode == 0x81 || opcode == 0x83) {
    const Address value = ValueOf(instruction.rm);
    switch (instruction.extension()) {
      case kAdd:
        return Assign(instruction.rm, value + instruction.immediate);
      case kSubtract:
        return Assign(instruction.rm, value + -instruction.immediate);
      case kCompare:
        return;
      default:
        return Assign(instruction.rm, {});
    }
  }
  // Below cmp lie add, or, adc, sbb, and, sub and xor, each with either operand as the target.
  if ((opcode < 0x38 && (opcode & 7) == 1) || opcode == 0x87) Assign(instruction.rm, {});
  if ((opcode < 0x38 && (opcode & 7) == 3) || opcode == 0x87) Assign(instruction.reg, {});
}

void StackModel::NoteCall() {
  if (!sp_at_first_call_.is_known()) sp_at_first_call_ = sp_;
}

std::optional<UnwindRule> StackModel::RuleAtReturn() const {
  if (!sp_.is_known() || std::abs(sp_.offset) > kMaxModelledFrameBytes) return std::nullopt;
  if (sp_.base == Instruction::kRsp && sp_.offset < 0) return std::nullopt;
  if (std::ranges::find(pushed_to_, sp_) != pushed_to_.end()) return std::nullopt;
  // A caller has a frame, if only to align the stack. Without one, the callee never returns and
  // the run has strayed into the next function.
  if (sp_at_first_call_.base == sp_.base && sp_at_first_call_.offset >= sp_.offset) {
    return std::nullopt;
  }
  const Address cfa = sp_ + 8;
  UnwindRule rule = RuleForFrame(UnwindRule::Kind::kInferred,
                                 cfa.base == Instruction::kRsp ? kSpRegister : kFpRegister,
                                 static_cast<int32_t>(cfa.offset));
  for (const uint8_t number : kCalleeSavedRegisters) {
    const uint8_t target = number == Instruction::kRbp ? kFpRegister : number;
    const Address slot = loaded_from_[number];
    if (slot.base == cfa.base && std::abs(slot.offset) <= kMaxModelledFrameBytes) {
      rule.AddSaved(target, static_cast<int32_t>(slot.offset - cfa.offset));
    } else if (slot == Address{Instruction::kRbp}) {
      rule.is_plain = false;
      rule.expressions = {static_cast<char>(DW_OP_breg0 + kFpRegister), 0};
      rule.values.push_back({ValueRule::Kind::kSavedAtExpression, target, /*number=*/2});
    } else if (slot.is_known()) {
      rule.lost_registers |= 1U << target;
    }
  }
  return rule;
}

StackModel::Address StackModel::ValueOf(uint8_t number) const {
  if (number == Instruction::kRsp) return sp_;
  return number == Instruction::kRbp ? bp_ : Address{};
}

void StackModel::Assign(uint8_t number, Address value) {
  if (number == Instruction::kRsp) sp_ = value;
  if (number == Instruction::kRbp) bp_ = value;
}

void StackModel::Push(uint8_t number) {
  sp_ = sp_ + -8;
  if (number < pushed_to_.size() && !pushed_to_[number].is_known()) pushed_to_[number] = sp_;
}

void StackModel::Pop(uint8_t number) {
  const Address slot = sp_;
  sp_ = sp_ + 8;
  if (number < pushed_to_.size()) Load(number, slot);
}

void StackModel::Load(uint8_t number, Address slot) {
  if (!slot.is_known() || pushed_to_[number] != slot) {
    loaded_from_[number] = slot;
    return Assign(number, {});
  }
  // The register is back to what it was before its push.
  pushed_to_[number] = {};
  Assign(number, loaded_from_[number].is_known() ? Address{} : Address{number});
}

}  // namespace everflame

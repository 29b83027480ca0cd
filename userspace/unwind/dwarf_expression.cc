#include "userspace/unwind/dwarf_expression.h"

#include <dwarf.h>

#include <array>
#include <utility>

namespace everflame {
namespace {

constexpr int kMaxOperations = 256;

std::optional<uint64_t> Combine(uint8_t opcode, uint64_t left, uint64_t right) {
  const auto signed_left = static_cast<int64_t>(left);
  const auto signed_right = static_cast<int64_t>(right);
  switch (opcode) {
    case DW_OP_and:
      return left & right;
    case DW_OP_or:
      return left | right;
    case DW_OP_xor:
      return left ^ right;
    case DW_OP_plus:
      return left + right;
    case DW_OP_minus:
      return left - right;
    case DW_OP_mul:
      return left * right;
    case DW_OP_mod:
      return right == 0 ? std::nullopt : std::optional(left % right);
    case DW_OP_div:
      if (right == 0) return std::nullopt;
      return signed_right == -1 ? -left : signed_left / signed_right;
    case DW_OP_shl:
      return right < 64 ? left << right : 0;
    case DW_OP_shr:
      return right < 64 ? left >> right : 0;
    case DW_OP_shra:
      return signed_left >> (right < 64 ? right : 63);
    case DW_OP_eq:
      return left == right;
    case DW_OP_ne:
      return left != right;
    case DW_OP_lt:
      return signed_left < signed_right;
    case DW_OP_le:
      return signed_left <= signed_right;
    case DW_OP_gt:
      return signed_left > signed_right;
    case DW_OP_ge:
      return signed_left >= signed_right;
    default:
      return std::nullopt;
  }
}

// Any error fails the reader, which ends the run.
class ExpressionMachine {
 public:
  ExpressionMachine(Bytes expression, const Registers& registers, const StackCopy& stack)
      : reader_(expression), registers_(registers), stack_(stack) {}

  std::optional<uint64_t> Run(std::optional<uint64_t> initial) {
    if (initial) Push(initial);
    for (int count = 0; reader_.remaining() > 0; ++count) {
      if (count == kMaxOperations) return std::nullopt;
      Execute(reader_.Read<uint8_t>());
    }
    const uint64_t result = Pop();
    return reader_.ok() ? std::optional(result) : std::nullopt;
  }

 private:
  void Execute(uint8_t opcode) {
    if (opcode >= DW_OP_lit0 && opcode <= DW_OP_lit31) return Push(opcode - DW_OP_lit0);
    if (opcode >= DW_OP_breg0 && opcode <= DW_OP_breg31) return PushRegister(opcode - DW_OP_breg0);
    switch (opcode) {
      case DW_OP_nop:
        return;
      case DW_OP_bregx:
        return PushRegister(reader_.ReadUleb128());
      case DW_OP_const1u:
        return Push(reader_.Read<uint8_t>());
      case DW_OP_const1s:
        return Push(reader_.Read<int8_t>());
      case DW_OP_const2u:
        return Push(reader_.Read<uint16_t>());
      case DW_OP_const2s:
        return Push(reader_.Read<int16_t>());
      case DW_OP_const4u:
        return Push(reader_.Read<uint32_t>());
      case DW_OP_const4s:
        return Push(reader_.Read<int32_t>());
      case DW_OP_const8u:
      case DW_OP_const8s:
        return Push(reader_.Read<uint64_t>());
      case DW_OP_constu:
        return Push(reader_.ReadUleb128());
      case DW_OP_consts:
        return Push(reader_.ReadSleb128());
      case DW_OP_dup:
        return Pick(0);
      case DW_OP_over:
        return Pick(1);
      case DW_OP_pick:
        return Pick(reader_.Read<uint8_t>());
      case DW_OP_skip:
        return JumpIf(true);
      default:
        return ExecuteOn(opcode, Pop());
    }
  }

  void ExecuteOn(uint8_t opcode, uint64_t top) {
    switch (opcode) {
      case DW_OP_drop:
        return;
      case DW_OP_deref:
        return Load(top, 8);
      case DW_OP_deref_size:
        return Load(top, reader_.Read<uint8_t>());
      case DW_OP_plus_uconst:
        return Push(top + reader_.ReadUleb128());
      case DW_OP_neg:
        return Push(-top);
      case DW_OP_not:
        return Push(~top);
      case DW_OP_abs:
        return Push(static_cast<int64_t>(top) < 0 ? -top : top);
      case DW_OP_bra:
        return JumpIf(top != 0);
      case DW_OP_swap:
        return Bury(top, 1);
      case DW_OP_rot:
        return Bury(top, 2);
      default:
        return Push(Combine(opcode, Pop(), top));
    }
  }

  void Push(std::optional<uint64_t> value) {
    if (!value || depth_ == values_.size()) return reader_.Fail();
    values_[depth_++] = *value;
  }

  uint64_t Pop() {
    if (depth_ > 0) return values_[--depth_];
    reader_.Fail();
    return 0;
  }

  void Pick(size_t index) {
    if (index >= depth_) return reader_.Fail();
    Push(values_[depth_ - 1 - index]);
  }

  // Puts a value below the top `count` ones.
  void Bury(uint64_t value, size_t count) {
    if (count > depth_) return reader_.Fail();
    Push(value);
    for (size_t i = 1; i <= count; ++i) std::swap(values_[depth_ - i], values_[depth_ - i - 1]);
  }

  void PushRegister(uint64_t number) {
    const auto value = number < kRegisterCount ? registers_.Get(number) : std::nullopt;
    if (!value) return reader_.Fail();
    Push(*value + reader_.ReadSleb128());
  }

  void Load(uint64_t address, unsigned size) {
    const std::optional<uint64_t> word = stack_.ReadWord(address);
    if (!word || size == 0 || size > 8) return reader_.Fail();
    Push(*word & UINT64_MAX >> (64 - 8 * size));
  }

  void JumpIf(bool condition) {
    const auto distance = reader_.Read<int16_t>();
    if (condition) reader_.Seek(reader_.position() + distance);
  }

  ByteReader reader_;
  const Registers& registers_;
  const StackCopy& stack_;
  std::array<uint64_t, 16> values_;
  size_t depth_ = 0;
};

}  // namespace

std::optional<uint64_t> EvaluateExpression(Bytes expression, const Registers& registers,
                                           const StackCopy& stack,
                                           std::optional<uint64_t> initial) {
  return ExpressionMachine(expression, registers, stack).Run(initial);
}

}  // namespace everflame

#include "userspace/binary/cfi/program.h"

#include <dwarf.h>

#include <algorithm>
#include <array>
#include <utility>
#include <vector>

namespace everflame {
namespace {

constexpr size_t kMaxRememberedCfiRows = 32;
constexpr size_t kMaxCfiExpressionBytes = 128;

struct CfiColumn {
  enum class State : uint8_t { kKept, kLost, kComputed };

  State state = State::kKept;
  ValueRule::Kind kind = ValueRule::Kind::kSavedAtOffset;
  uint64_t source_register = 0;
  uint64_t offset = 0;  // Signed, but hostile input must be free to overflow.
  Bytes expression;
};

struct CfiRow {
  CfiColumn cfa;
  std::array<CfiColumn, kRegisterCount> columns;
};

class CfiMachine {
 public:
  CfiMachine(const Fde& fde, uint64_t target) : cie_(*fde.cie), left_(target - fde.start) {}

  bool RunInitial() {
    const bool ok = Run(cie_.instructions);
    initial_ = row_;
    return ok;
  }

  bool Run(Bytes instructions) {
    reader_ = ByteReader(instructions);
    while (reader_.remaining() > 0 && !past_target_) Execute(reader_.Read<uint8_t>());
    return reader_.ok();
  }

  const CfiRow& row() const { return row_; }

 private:
  using Kind = ValueRule::Kind;
  using State = CfiColumn::State;

  void Execute(uint8_t opcode) {
    const uint8_t packed = opcode & 0x3f;
    switch (opcode < 0x40 ? opcode : opcode & 0xc0) {
      case DW_CFA_nop:
        return;
      case DW_CFA_GNU_args_size:
        reader_.ReadUleb128();
        return;
      case DW_CFA_advance_loc:
        return Advance(packed);
      case DW_CFA_advance_loc1:
        return Advance(reader_.Read<uint8_t>());
      case DW_CFA_advance_loc2:
        return Advance(reader_.Read<uint16_t>());
      case DW_CFA_advance_loc4:
        return Advance(reader_.Read<uint32_t>());
      case DW_CFA_offset:
        return Set(packed, AtOffset(Kind::kSavedAtOffset, ReadFactored()));
      case DW_CFA_restore:
        return Restore(packed);
      case DW_CFA_remember_state:
        return Remember();
      case DW_CFA_restore_state:
        return Recall();
      case DW_CFA_def_cfa_offset:
        row_.cfa.offset = reader_.ReadUleb128();
        return;
      case DW_CFA_def_cfa_offset_sf:
        row_.cfa.offset = ReadSignedFactored();
        return;
      case DW_CFA_def_cfa_expression:
        return SetCfaExpression();
      default:
        return ExecuteOnRegister(opcode, reader_.ReadUleb128());
    }
  }

  void ExecuteOnRegister(uint8_t opcode, uint64_t number) {
    switch (opcode) {
      case DW_CFA_def_cfa:
        row_.cfa = InRegister(number, reader_.ReadUleb128());
        return;
      case DW_CFA_def_cfa_sf:
        row_.cfa = InRegister(number, ReadSignedFactored());
        return;
      case DW_CFA_def_cfa_register:
        row_.cfa = InRegister(number, row_.cfa.offset);
        return;
      case DW_CFA_restore_extended:
        return Restore(number);
      case DW_CFA_undefined:
        return Set(number, {.state = State::kLost});
      case DW_CFA_same_value:
        return Set(number, {.state = State::kKept});
      case DW_CFA_register:
        return Set(number, InRegister(reader_.ReadUleb128(), 0));
      case DW_CFA_offset_extended:
        return Set(number, AtOffset(Kind::kSavedAtOffset, ReadFactored()));
      case DW_CFA_offset_extended_sf:
        return Set(number, AtOffset(Kind::kSavedAtOffset, ReadSignedFactored()));
      case DW_CFA_GNU_negative_offset_extended:
        return Set(number, AtOffset(Kind::kSavedAtOffset, -ReadFactored()));
      case DW_CFA_val_offset:
        return Set(number, AtOffset(Kind::kOffset, ReadFactored()));
      case DW_CFA_val_offset_sf:
        return Set(number, AtOffset(Kind::kOffset, ReadSignedFactored()));
      case DW_CFA_expression:
        return Set(number, ReadExpression(Kind::kSavedAtExpression));
      case DW_CFA_val_expression:
        return Set(number, ReadExpression(Kind::kExpression));
      default:
        return reader_.Fail();
    }
  }

  static CfiColumn AtOffset(Kind kind, uint64_t offset) {
    return {.state = State::kComputed, .kind = kind, .offset = offset};
  }
  static CfiColumn InRegister(uint64_t number, uint64_t offset) {
    return {State::kComputed, Kind::kRegister, number, offset};
  }
  CfiColumn ReadExpression(Kind kind) {
    return {State::kComputed, kind, 0, 0, reader_.Take(reader_.ReadUleb128())};
  }
  uint64_t ReadFactored() { return reader_.ReadUleb128() * cie_.data_alignment; }
  uint64_t ReadSignedFactored() {
    return static_cast<uint64_t>(reader_.ReadSleb128()) * cie_.data_alignment;
  }

  // Hand-written assembly returns to a register afterwards, and expects the offset to have stayed.
  void SetCfaExpression() {
    const uint64_t offset = row_.cfa.offset;
    row_.cfa = ReadExpression(Kind::kExpression);
    row_.cfa.offset = offset;
  }

  void Advance(uint64_t steps) {
    const uint64_t distance = steps * cie_.code_alignment;
    past_target_ = distance > left_;
    left_ -= distance;
  }

  // Vector registers play no part in finding a caller.
  void Set(uint64_t number, const CfiColumn& column) {
    if (number < kRegisterCount) row_.columns[number] = column;
  }
  void Restore(uint64_t number) {
    if (number < kRegisterCount) row_.columns[number] = initial_.columns[number];
  }

  void Remember() {
    if (remembered_.size() == kMaxRememberedCfiRows) return reader_.Fail();
    remembered_.push_back(row_);
  }
  void Recall() {
    if (remembered_.empty()) return reader_.Fail();
    row_ = remembered_.back();
    remembered_.pop_back();
  }

  const Cie& cie_;
  uint64_t left_;  // From the current row's address to the target.
  bool past_target_ = false;
  ByteReader reader_{{}};
  CfiRow row_;
  CfiRow initial_;
  std::vector<CfiRow> remembered_;
};

std::optional<ValueRule> PackCfiColumn(const CfiColumn& column, uint8_t target,
                                       std::string& expressions) {
  if (column.state != CfiColumn::State::kComputed) return std::nullopt;
  if (column.kind == ValueRule::Kind::kExpression ||
      column.kind == ValueRule::Kind::kSavedAtExpression) {
    if (column.expression.size() > kMaxCfiExpressionBytes) return std::nullopt;
    const auto position = static_cast<int32_t>(expressions.size());
    expressions.append(column.expression.begin(), column.expression.end());
    return ValueRule{column.kind, target, static_cast<uint16_t>(column.expression.size()),
                     position};
  }
  const auto offset = static_cast<int64_t>(column.offset);
  if (!std::in_range<int32_t>(offset) || column.source_register >= kRegisterCount) {
    return std::nullopt;
  }
  return ValueRule{column.kind, target, static_cast<uint16_t>(column.source_register),
                   static_cast<int32_t>(offset)};
}

bool IsPlainCfiRule(const UnwindRule& rule) {
  const auto is_plain = [](const ValueRule& value) {
    return value.kind == ValueRule::Kind::kSavedAtOffset && value.target != kSpRegister;
  };
  return rule.cfa.kind == ValueRule::Kind::kRegister && !rule.values.empty() &&
         rule.values.back().target == kReturnAddressRegister && rule.values.back().operand < 0 &&
         std::ranges::all_of(rule.values, is_plain);
}

}  // namespace

std::optional<UnwindRule> RunCfiProgram(const Fde& fde, uint64_t elf_address) {
  CfiMachine machine(fde, elf_address);
  if (!machine.RunInitial() || !machine.Run(fde.instructions)) return std::nullopt;
  const CfiRow& row = machine.row();
  const CfiColumn::State return_address = row.columns[kReturnAddressRegister].state;
  if (return_address == CfiColumn::State::kLost) return UnwindRule{.kind = UnwindRule::Kind::kRoot};
  if (return_address == CfiColumn::State::kKept) return std::nullopt;

  UnwindRule rule{.kind = UnwindRule::Kind::kExact, .interrupts_caller = fde.cie->is_signal_frame};
  const std::optional<ValueRule> cfa = PackCfiColumn(row.cfa, 0, rule.expressions);
  if (!cfa) return std::nullopt;
  rule.cfa = *cfa;
  for (uint8_t number = 0; number < kRegisterCount; ++number) {
    const CfiColumn& column = row.columns[number];
    if (const std::optional<ValueRule> value = PackCfiColumn(column, number, rule.expressions)) {
      rule.values.push_back(*value);
    } else if (column.state != CfiColumn::State::kKept) {
      rule.lost_registers |= RegisterMask{1} << number;
    }
  }
  rule.is_plain = IsPlainCfiRule(rule);
  return rule;
}

}  // namespace everflame

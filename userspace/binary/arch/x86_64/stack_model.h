#pragma once

#include <array>
#include <cstdint>
#include <optional>

#include "userspace/binary/arch/x86_64/instruction.h"
#include "userspace/binary/unwind_rule.h"

namespace everflame {

// What a run of instructions does to the stack, in terms of rsp and rbp before the first of them.
class StackModel {
 public:
  // mov %rsp, %rbp
  static bool LinksFrame(const Instruction& instruction);

  // For any instruction that does not jump.
  void Execute(const Instruction& instruction);
  void NoteCall();
  void PopFramePointer() { Pop(Instruction::kRbp); }

  // The rule for the first instruction, given that the next one returns.
  std::optional<UnwindRule> RuleAtReturn() const;

 private:
  struct Address {
    uint8_t base = Instruction::kNoRegister;
    int64_t offset = 0;

    bool is_known() const { return base != Instruction::kNoRegister; }
    Address operator+(int64_t distance) const { return {base, offset + distance}; }
    bool operator==(const Address&) const = default;
  };

  Address ValueOf(uint8_t number) const;
  void Assign(uint8_t number, Address value);
  void Load(uint8_t number, Address slot);
  void Push(uint8_t number);
  void Pop(uint8_t number);
  void ExecuteArithmetic(const Instruction& instruction);

  Address sp_{Instruction::kRsp};
  Address bp_{Instruction::kRbp};
  Address sp_at_first_call_;
  std::array<Address, 16> pushed_to_;
  std::array<Address, 16> loaded_from_;  // Only slots that were filled before the run.
};

}  // namespace everflame

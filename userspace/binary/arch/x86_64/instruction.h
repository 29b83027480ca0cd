#pragma once

#include <cstdint>
#include <optional>

#include "userspace/base/byte_reader.h"

namespace everflame {

// As much of an instruction as it takes to follow the flow of control and the stack pointer.
// Registers have the processor's numbers, not DWARF's.
struct Instruction {
  static constexpr uint8_t kRsp = 4;
  static constexpr uint8_t kRbp = 5;
  static constexpr uint8_t kRip = 16;
  static constexpr uint8_t kNoRegister = 17;
  static constexpr uint16_t kVectorOpcode = 0xffff;

  uint8_t length = 0;
  uint16_t opcode = 0;         // With 0x0f in the high byte if it has that escape.
  bool is_wide = false;        // REX.W
  uint8_t reg = kNoRegister;   // From the ModRM byte, or from the opcode of a push or a pop.
  uint8_t rm = kNoRegister;    // The other operand, if it is a register.
  uint8_t base = kNoRegister;  // The other operand's base, if it is in memory and has no index.
  int32_t displacement = 0;
  int64_t immediate = 0;

  // Some opcodes use the `reg` field to choose the operation.
  uint8_t extension() const { return reg & 7; }
  bool IsCall() const { return opcode == 0xe8 || (opcode == 0xff && extension() == 2); }
  bool IsIndirectJump() const { return opcode == 0xff && extension() == 4; }
  bool IsDirectJump() const { return opcode == 0xeb || opcode == 0xe9; }
  bool IsBranch() const {
    return (opcode & 0xfff0) == 0x70 || (opcode & 0xfff0) == 0x0f80 || (opcode & 0xfffc) == 0xe0;
  }
  bool IsReturn() const { return opcode == 0xc3 || opcode == 0xc2; }
  // int3, hlt or ud2
  bool IsTrap() const { return opcode == 0xcc || opcode == 0xf4 || opcode == 0x0f0b; }
};

// Nothing if the bytes are cut short or no instruction of 64-bit mode.
std::optional<Instruction> DecodeInstruction(Bytes code);

}  // namespace everflame

#include "userspace/binary/arch/x86_64/instruction.h"

#include <algorithm>
#include <string_view>

namespace everflame {
namespace {

constexpr size_t kMaxInstructionBytes = 15;

// What follows each opcode, sixteen to a row:
//   .  nothing       m  ModRM             b, w, d  an immediate of 1, 2 or 4 bytes
//   z  2 or 4 bytes  v  2, 4 or 8 bytes   B, Z     ModRM, then b or z
//   a  an address    e  3 bytes           t, T     ModRM, then b or z if the operation is `test`
//   p  is a prefix   r  is a REX prefix   V        is a VEX or EVEX prefix
//   !  is invalid, or an escape
constexpr std::string_view kOneByteOperands =
    "mmmmbz!!mmmmbz!!"
    "mmmmbz!!mmmmbz!!"
    "mmmmbzp!mmmmbzp!"
    "mmmmbzp!mmmmbzp!"
    "rrrrrrrrrrrrrrrr"
    "................"
    "!!VmppppzZbB...."
    "bbbbbbbbbbbbbbbb"
    "BZ!Bmmmmmmmmmmmm"
    "..........!....."
    "aaaa....bz......"
    "bbbbbbbbvvvvvvvv"
    "BBw.VVBZe.w..b!."
    "mmmm!!!.mmmmmmmm"
    "bbbbbbbbdd!b...."
    "p.pp..tT......mm";
constexpr std::string_view kTwoByteOperands =
    "mmmm!.....!.!m.B"
    "mmmmmmmmmmmmmmmm"
    "mmmm!!!!mmmmmmmm"
    "......!.!!!!!!!!"
    "mmmmmmmmmmmmmmmm"
    "mmmmmmmmmmmmmmmm"
    "mmmmmmmmmmmmmmmm"
    "BBBBmmm.mm!!mmmm"
    "dddddddddddddddd"
    "mmmmmmmmmmmmmmmm"
    "...mBmmm...mBmmm"
    "mmmmmmmmmmBmmmmm"
    "mmBmBBBm........"
    "mmmmmmmmmmmmmmmm"
    "mmmmmmmmmmmmmmmm"
    "mmmmmmmmmmmmmmmm";
static_assert(kOneByteOperands.size() == 256 && kTwoByteOperands.size() == 256);

class InstructionDecoder {
 public:
  explicit InstructionDecoder(Bytes code)
      : reader_(code.first(std::min(code.size(), kMaxInstructionBytes))) {}

  std::optional<Instruction> Decode() {
    const char operands = ReadOpcode(ReadPrefixes());
    if (std::string_view("mBZtT").find(operands) != std::string_view::npos) ReadModRm();
    ReadImmediate(operands);
    if (!reader_.ok() || operands == '!') return std::nullopt;
    result_.length = static_cast<uint8_t>(reader_.position());
    return result_;
  }

 private:
  // Returns the first byte that is no prefix.
  uint8_t ReadPrefixes() {
    while (true) {
      const auto byte = reader_.Read<uint8_t>();
      const char role = kOneByteOperands[byte];
      if (role != 'p' && role != 'r') return byte;
      rex_ = role == 'r' ? byte : 0;
      has_short_operand_ |= byte == 0x66;
      has_short_address_ |= byte == 0x67;
    }
  }

  // Returns the letter for the operands.
  char ReadOpcode(uint8_t first) {
    result_.is_wide = (rex_ & 8) != 0;
    result_.opcode = first;
    if ((first & 0xf0) == 0x50) result_.reg = Extend(first, 1);
    if (kOneByteOperands[first] == 'V') return ReadVectorOpcode(first);
    if (first != 0x0f) return kOneByteOperands[first];
    const auto second = reader_.Read<uint8_t>();
    result_.opcode = 0x0f00 | second;
    if (second != 0x38 && second != 0x3a) return kTwoByteOperands[second];
    reader_.Take(1);
    return second == 0x38 ? 'm' : 'B';
  }

  char ReadVectorOpcode(uint8_t prefix) {
    result_.opcode = Instruction::kVectorOpcode;
    const auto selector = reader_.Read<uint8_t>();
    const int map = prefix == 0xc5 ? 1 : selector & 7;
    if (prefix != 0xc5) reader_.Take(prefix == 0xc4 ? 1 : 2);
    const auto opcode = reader_.Read<uint8_t>();
    if (map == 1 && opcode == 0x77) return '.';  // vzeroupper
    return map == 3 || (map == 1 && kTwoByteOperands[opcode] == 'B') ? 'B' : 'm';
  }

  void ReadModRm() {
    const auto modrm = reader_.Read<uint8_t>();
    const int mode = modrm >> 6;
    result_.reg = Extend(modrm >> 3, 4);
    if (mode == 3) {
      result_.rm = Extend(modrm, 1);
      return;
    }
    const bool has_sib = (modrm & 7) == 4;
    const uint8_t base = has_sib ? reader_.Read<uint8_t>() : modrm;
    const bool has_index = has_sib && Extend(base >> 3, 2) != Instruction::kRsp;
    const bool lacks_base = mode == 0 && (base & 7) == 5;
    if (lacks_base && !has_sib) result_.base = Instruction::kRip;
    if (!lacks_base && !has_index) result_.base = Extend(base, 1);
    if (mode == 1) result_.displacement = ReadSignedByte();
    if (mode == 2 || lacks_base) result_.displacement = reader_.Read<int32_t>();
  }

  void ReadImmediate(char operands) {
    if ((operands == 't' || operands == 'T') && result_.extension() > 1) return;
    int64_t& value = result_.immediate;
    switch (operands) {
      case 'b':
      case 'B':
      case 't':
        value = ReadSignedByte();
        break;
      case 'z':
      case 'Z':
      case 'T':
        value = ReadSized();
        break;
      case 'v':
        value = result_.is_wide ? reader_.Read<int64_t>() : ReadSized();
        break;
      case 'w':
        value = reader_.Read<uint16_t>();
        break;
      case 'd':
        value = reader_.Read<int32_t>();
        break;
      case 'a':
        reader_.Take(has_short_address_ ? 4 : 8);
        break;
      case 'e':
        reader_.Take(3);
        break;
      default:
        break;
    }
  }

  int32_t ReadSignedByte() { return (reader_.Read<uint8_t>() ^ 0x80) - 0x80; }
  int32_t ReadSized() {
    return has_short_operand_ && !result_.is_wide ? reader_.Read<int16_t>()
                                                  : reader_.Read<int32_t>();
  }
  uint8_t Extend(int field, int rex_bit) const {
    return (field & 7) | ((rex_ & rex_bit) != 0 ? 8 : 0);
  }

  ByteReader reader_;
  Instruction result_;
  uint8_t rex_ = 0;
  bool has_short_operand_ = false;
  bool has_short_address_ = false;
};

}  // namespace

std::optional<Instruction> DecodeInstruction(Bytes code) {
  return InstructionDecoder(code).Decode();
}

}  // namespace everflame

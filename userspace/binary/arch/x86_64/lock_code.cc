#include <array>

#include "userspace/binary/arch/x86_64/instruction.h"
#include "userspace/binary/lock_code.h"

namespace everflame {

// Rust's locks try a hundred times, with a pause between, before they sleep. Its conditions,
// barriers and parked threads do not, and the pools of other libraries spin by other measures.
WaiterKind KindOfWaiter(const ElfFile& elf, uint64_t start, uint64_t end) {
  std::array<uint8_t, 1024> buffer{};  // Those functions take 200 to 500 bytes.
  if (end - start > buffer.size()) return WaiterKind::kOther;
  Bytes code(buffer.data(), elf.ReadAtAddress(start, {buffer.data(), end - start}));
  if (code.size() != end - start) return WaiterKind::kOther;
  bool swaps = false;
  bool pauses = false;
  bool counts_to_100 = false;
  while (!code.empty()) {
    const std::optional<Instruction> instruction = DecodeInstruction(code);
    if (!instruction) return WaiterKind::kOther;
    const int64_t count = (instruction->opcode & 0xfff8) == 0xb8 ? instruction->immediate : 0;
    swaps |= instruction->opcode == 0x0fb1;                    // cmpxchg
    pauses |= instruction->opcode == 0x90 && code[0] == 0xf3;  // pause
    // The compiler may count upwards, and may have taken the first try out of the loop.
    counts_to_100 |= (count >= 99 && count <= 101) || (count >= -101 && count <= -99);
    code = code.subspan(instruction->length);
  }
  if (!swaps) return WaiterKind::kWrapper;
  return pauses && counts_to_100 ? WaiterKind::kRustLock : WaiterKind::kOther;
}

}  // namespace everflame

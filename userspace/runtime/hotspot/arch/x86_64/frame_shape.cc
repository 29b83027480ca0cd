#include "userspace/runtime/hotspot/frames/frame_shape.h"

#include <algorithm>

#include "userspace/binary/arch/x86_64/instruction.h"

namespace everflame::hotspot {
namespace {

bool IsPush(const Instruction& instruction) { return (instruction.opcode & ~7) == 0x50; }
bool IsPop(const Instruction& instruction) { return (instruction.opcode & ~7) == 0x58; }
bool IsJump(const Instruction& instruction) {
  return instruction.opcode == 0xe9 || instruction.opcode == 0xeb || instruction.IsIndirectJump();
}

// How far the instruction raises the stack pointer. Nothing if it sets it some other way.
std::optional<int64_t> StackEffect(const Instruction& instruction) {
  constexpr uint8_t kAdd = 0, kSubtract = 5, kCompare = 7;
  const uint16_t opcode = instruction.opcode;
  if (IsPush(instruction) || opcode == 0x68 || opcode == 0x6a || opcode == 0x9c) return -8;
  if (IsPop(instruction) || opcode == 0x9d || opcode == 0x8f) return 8;
  if (opcode == 0xff && instruction.extension() == 6) return -8;
  if ((opcode == 0x81 || opcode == 0x83) && instruction.rm == Instruction::kRsp) {
    if (instruction.extension() == kAdd) return instruction.immediate;
    if (instruction.extension() == kSubtract) return -instruction.immediate;
    return instruction.extension() == kCompare ? std::optional<int64_t>(0) : std::nullopt;
  }
  const bool writes_sp =
      ((opcode == 0x8b || opcode == 0x8d) && instruction.reg == Instruction::kRsp) ||
      (opcode == 0x89 && instruction.rm == Instruction::kRsp) || opcode == 0xc9;
  if (opcode == 0x8d && writes_sp && instruction.base == Instruction::kRsp)
    return instruction.displacement;
  return writes_sp ? std::nullopt : std::optional<int64_t>(0);
}

// What the straight-line code ahead does.
struct Ahead {
  int64_t raised = 0;
  int64_t most_raised = 0;
  int64_t lowered_before_branch = 0;
  bool saves_fp_before_branch = false;
  bool restores_fp = false;
  bool leaves_method = false;
};

Ahead LookAhead(Bytes code, uint32_t frame_bytes) {
  Ahead ahead;
  bool branched = false;
  bool just_restored_fp = false;
  while (const std::optional<Instruction> next = DecodeInstruction(code)) {
    code = code.subspan(next->length);
    // An exception leaves by a jump, once the frame is gone.
    ahead.leaves_method = next->opcode == 0xc3 || (IsJump(*next) && just_restored_fp);
    const std::optional<int64_t> effect = StackEffect(*next);
    const bool traps = next->opcode == 0xf4 || next->opcode == 0xcc || next->opcode == 0x0f0b;
    if (ahead.leaves_method || IsJump(*next) || traps || !effect) break;

    ahead.raised += *effect;
    ahead.most_raised = std::max(ahead.most_raised, ahead.raised);
    just_restored_fp = IsPop(*next) && next->reg == Instruction::kRbp;
    ahead.restores_fp = ahead.restores_fp || just_restored_fp;
    branched = branched || next->IsCall() || *effect > 0;
    if (branched) continue;
    ahead.lowered_before_branch = -ahead.raised;
    const bool stores_in_slot = next->opcode == 0x89 && next->base == Instruction::kRsp &&
                                next->displacement == int64_t{frame_bytes} - 16;
    if (next->reg == Instruction::kRbp && (IsPush(*next) || stores_in_slot)) {
      ahead.saves_fp_before_branch = true;
    }
  }
  return ahead;
}

}  // namespace

FrameShape FrameShape::Complete(uint32_t frame_bytes) {
  return {.depth = frame_bytes < 8 ? 0 : frame_bytes - 8, .fp_saved = frame_bytes >= 16};
}

FrameShape TraceFrameShape(Bytes code, uint32_t frame_bytes, bool near_entry) {
  constexpr int64_t kLargestSpill = 8192;
  const FrameShape complete = FrameShape::Complete(frame_bytes);
  const int64_t depth = complete.depth;
  const Ahead ahead = LookAhead(code, frame_bytes);
  if (near_entry && (ahead.lowered_before_branch > 0 || ahead.saves_fp_before_branch)) {
    const int64_t built = std::max<int64_t>(0, depth - ahead.lowered_before_branch);
    return {.depth = static_cast<uint32_t>(built),
            .fp_saved = built > 0 && !ahead.saves_fp_before_branch,
            .in_body = false};
  }
  if (ahead.leaves_method && ahead.raised >= 0 && ahead.raised <= depth + kLargestSpill) {
    return {.depth = static_cast<uint32_t>(ahead.raised),
            .fp_saved = ahead.restores_fp,
            .in_body = ahead.raised >= depth};
  }
  // An epilogue that the end of the bytes cut short is no spill.
  const bool is_epilogue = ahead.most_raised == depth || ahead.most_raised == depth - 8;
  if (ahead.most_raised > kLargestSpill || (is_epilogue && ahead.restores_fp)) return complete;
  return {.depth = static_cast<uint32_t>(depth + ahead.most_raised), .fp_saved = complete.fp_saved};
}

CallSite DecodeCallBefore(Bytes code, uint64_t return_address) {
  if (code.size() < kCallSiteBytes) return {};
  const auto back = [&](size_t distance) { return code[code.size() - distance]; };
  const auto read_at = [&]<typename T>(size_t distance, T) {
    return ByteReader(code.last(distance)).Read<T>();
  };
  // HotSpot reaches far targets with `mov r10, TARGET; call r10`.
  if (back(3) == 0x41 && back(2) == 0xff && back(1) == 0xd2) {
    if (back(13) == 0x49 && back(12) == 0xba) return {true, read_at(11, uint64_t{})};
    if (back(10) == 0x4c && back(9) == 0x8d && back(8) == 0x15) {
      return {true, return_address - 3 + read_at(7, int32_t{})};
    }
    return {true, 0};
  }
  if (back(5) == 0xe8) return {true, return_address + read_at(4, int32_t{})};
  for (const size_t length : {2, 3, 6, 7}) {
    const std::optional<Instruction> call = DecodeInstruction(code.last(length));
    if (call && call->length == length && call->IsCall()) return {true, 0};
  }
  return {};
}

}  // namespace everflame::hotspot

#include "userspace/binary/arch/x86_64/return_trace.h"

#include <absl/container/flat_hash_set.h>

#include <array>
#include <deque>
#include <utility>

#include "userspace/binary/arch/x86_64/instruction.h"
#include "userspace/binary/arch/x86_64/stack_model.h"

namespace everflame {
namespace {

struct TraceLimits {
  int instructions = 0;
  int reads = 0;
  bool stops_at_frame_edge = false;
};
constexpr TraceLimits kWholeFunctionLimits{.instructions = 2048, .reads = 64};
constexpr TraceLimits kFrameEdgeLimits{.instructions = 24, .reads = 1, .stops_at_frame_edge = true};

class ReturnTracer {
 public:
  ReturnTracer(const CodeReader& read, TraceLimits limits) : read_(read), left_(limits) {}

  std::optional<UnwindRule> Trace(uint64_t pc, bool interrupted) {
    paths_.push_back({.pc = pc});
    if (!interrupted) paths_.back().stack.NoteCall();
    while (!paths_.empty() && !found_) {
      Path path = paths_.front();
      paths_.pop_front();
      while (left_.instructions-- > 0 && visited_.insert(path.pc).second && Advance(path)) {
      }
    }
    return found_ ? found_ : after_computed_jump_;
  }

 private:
  struct Path {
    uint64_t pc = 0;
    StackModel stack;
    uint16_t last_opcode = 0;
  };

  // Returns whether the path goes on.
  bool Advance(Path& path) {
    const std::optional<Instruction> instruction = Fetch(path.pc);
    if (!instruction) return false;
    path.pc += instruction->length;
    const uint16_t opcode = instruction->opcode;
    const bool follows_addition = std::exchange(path.last_opcode, opcode) == 0x01;
    if (instruction->IsTrap()) return false;

    // A switch adds an entry of its table to the table's address.
    if (follows_addition && instruction->IsIndirectJump()) return false;
    if (instruction->IsReturn() || instruction->IsIndirectJump()) {
      // Other computed jumps may be tail calls, and count if nothing better turns up.
      const bool leaves = opcode != 0xff || instruction->base == Instruction::kRip;
      std::optional<UnwindRule>& result = leaves ? found_ : after_computed_jump_;
      if (!result) result = path.stack.RuleAtReturn();
      return false;
    }
    if (instruction->IsCall()) {
      // The callee might never return, so paths without calls go first.
      path.stack.NoteCall();
      if (!left_.stops_at_frame_edge) paths_.push_back(path);
      return false;
    }
    if (left_.stops_at_frame_edge && StackModel::LinksFrame(*instruction)) {
      path.stack.PopFramePointer();
      found_ = path.stack.RuleAtReturn();
      return false;
    }

    if (instruction->IsDirectJump()) {
      path.pc += instruction->immediate;
    } else if (instruction->IsBranch()) {
      paths_.push_front({path.pc + instruction->immediate, path.stack});
    } else {
      path.stack.Execute(*instruction);
    }
    return true;
  }

  std::optional<Instruction> Fetch(uint64_t address) {
    const auto decode = [&]() -> std::optional<Instruction> {
      const uint64_t offset = address - buffer_address_;
      if (offset >= buffered_) return std::nullopt;
      return DecodeInstruction(Bytes(buffer_).first(buffered_).subspan(offset));
    };
    if (const std::optional<Instruction> instruction = decode()) return instruction;
    if (left_.reads-- <= 0) return std::nullopt;
    buffer_address_ = address;
    buffered_ = read_(address, std::span(buffer_).first(left_.stops_at_frame_edge ? 128 : 1024));
    return decode();
  }

  const CodeReader& read_;
  TraceLimits left_;
  std::array<uint8_t, 1024> buffer_;
  uint64_t buffer_address_ = 0;
  size_t buffered_ = 0;

  std::deque<Path> paths_;
  absl::flat_hash_set<uint64_t> visited_;
  std::optional<UnwindRule> found_;
  std::optional<UnwindRule> after_computed_jump_;
};

}  // namespace

std::optional<UnwindRule> TraceToReturn(const CodeReader& read, uint64_t pc, bool interrupted) {
  return ReturnTracer(read, kWholeFunctionLimits).Trace(pc, interrupted);
}

std::optional<UnwindRule> TraceToFrameEdge(const CodeReader& read, uint64_t pc) {
  return ReturnTracer(read, kFrameEdgeLimits).Trace(pc, /*interrupted=*/true);
}

}  // namespace everflame

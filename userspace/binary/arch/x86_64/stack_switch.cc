#include "userspace/binary/arch/x86_64/stack_switch.h"

#include <algorithm>
#include <array>
#include <bitset>
#include <string_view>
#include <utility>
#include <vector>

#include "userspace/binary/arch/x86_64/frame_rule.h"
#include "userspace/binary/arch/x86_64/instruction.h"
#include "userspace/binary/cfi/fde_index.h"
#include "userspace/binary/cfi/program.h"
#include "userspace/binary/code_rules.h"

namespace everflame {
namespace {

// glibc's __start_context: mov %rbx, %rsp; mov (%rsp), %rdi; test %rdi, %rdi; then calls of
// setcontext and exit. Some builds put endbr64 first.
std::optional<int> OffsetInStartContext(const CodeWindow& code) {
  constexpr std::string_view kStart = "\x48\x89\xdc\x48\x8b\x3c\x24\x48\x85\xff";
  constexpr int kLastOffset = 25;
  if (code.Has(0, kEndBranch) && code.Has(std::ssize(kEndBranch), kStart)) return 0;
  for (int offset = 0; offset <= kLastOffset; ++offset) {
    if (code.Has(-offset, kStart)) return offset;
  }
  return std::nullopt;
}

// The end of make_fcontext in Boost.Context and its copies: xor %rdi, %rdi; call _exit; hlt
bool IsAtFcontextFinish(const CodeWindow& code) {
  const int first = code.Has(0, kEndBranch) ? std::ssize(kEndBranch) : 0;
  return code.Has(first, "\x48\x31\xff\xe8") && code.Has(first + 8, "\xf4");
}

// The code around one address. Positions count from its first byte.
class NearbyCode {
 public:
  static constexpr size_t kReach = 320;

  NearbyCode(const ElfFile& elf, uint64_t elf_pc) {
    const std::optional<uint64_t> file_offset = elf.ToFileOffset(elf_pc);
    if (!file_offset) return;
    pc_ = std::min<uint64_t>(*file_offset, kReach);
    size_ = elf.Read(*file_offset - pc_, bytes_);
  }

  size_t pc() const { return pc_; }
  size_t size() const { return size_; }

  // A move to rsp of something that does not come from this frame's own pointers.
  bool LoadsStackPointer(size_t position) const {
    if ((bytes_[position] & 0xf8) != 0x48) return false;  // REX.W
    const std::optional<Instruction> move = Decode(position);
    const auto is_own = [](uint8_t number) {
      return number == Instruction::kRsp || number == Instruction::kRbp;
    };
    if (move && move->opcode == 0x89) return move->rm == Instruction::kRsp && !is_own(move->reg);
    return move && move->opcode == 0x8b && move->reg == Instruction::kRsp && !is_own(move->rm) &&
           !is_own(move->base);
  }

  bool LeadsTo(size_t from, size_t to, int max_calls = 0) const {
    return Search(from, max_calls, [to](size_t at, const Instruction&) { return at == to; });
  }

  bool LeadsToIndirectJump(size_t from) const {
    return Search(from, 0, [](size_t, const Instruction& next) { return next.IsIndirectJump(); });
  }

 private:
  std::optional<Instruction> Decode(size_t position) const {
    if (position >= size_) return std::nullopt;
    return DecodeInstruction(Bytes(bytes_).first(size_).subspan(position));
  }

  // Follows the flow of control until `is_goal(position, instruction)`.
  template <typename IsGoal>
  bool Search(size_t start, int max_calls, const IsGoal& is_goal) const {
    std::bitset<2 * kReach> visited;
    std::vector<std::pair<size_t, int>> paths = {{start, max_calls}};
    while (!paths.empty()) {
      const auto [position, calls_left] = paths.back();
      paths.pop_back();
      const std::optional<Instruction> instruction = Decode(position);
      if (!instruction || visited[position]) continue;
      visited[position] = true;
      if (is_goal(position, *instruction)) return true;
      const size_t next = position + instruction->length;
      if (instruction->IsDirectJump() || instruction->IsBranch()) {
        paths.emplace_back(next + instruction->immediate, calls_left);
      }
      if (instruction->IsCall()) {
        if (calls_left > 0) paths.emplace_back(next, calls_left - 1);
      } else if (!instruction->IsDirectJump() && !instruction->IsIndirectJump() &&
                 !instruction->IsReturn() && !instruction->IsTrap()) {
        paths.emplace_back(next, calls_left);
      }
    }
    return false;
  }

  std::array<uint8_t, 2 * kReach> bytes_{};
  size_t size_ = 0;
  size_t pc_ = 0;
};

bool Restores(const UnwindRule& rule, uint8_t number) {
  return !rule.interrupts_caller &&
         std::ranges::find(rule.values, number, &ValueRule::target) != rule.values.end();
}

// Only a function that ends in __builtin_eh_return saves rax and rdx, in which the handler gets
// the exception.
bool DeliversExceptions(const UnwindRule& rule) { return Restores(rule, 0) && Restores(rule, 1); }

// A function that only gives back a variable part of its frame finds its caller without rsp.
bool IsLostWithStackPointer(const UnwindRule& rule) {
  return Restores(rule, kSpRegister) ||
         (rule.cfa.kind == ValueRule::Kind::kRegister && rule.cfa.number == kSpRegister);
}

}  // namespace

bool IsFiberTrampoline(const CodeWindow& code) {
  return IsAtFcontextFinish(code) || OffsetInStartContext(code) == 0;
}

std::optional<UnwindRule> MatchFiberTrampoline(const ElfFile& elf, uint64_t elf_pc,
                                               bool interrupted) {
  const CodeWindow code(elf, elf_pc);
  const bool is_at_start = IsFiberTrampoline(code);
  if (!is_at_start && !OffsetInStartContext(code)) return std::nullopt;
  // No call precedes the trampoline's first byte, and the byte before is another function's.
  return UnwindRule{.kind = UnwindRule::Kind::kRoot,
                    .position_offset = static_cast<int8_t>(interrupted || is_at_start ? 0 : -1)};
}

bool IsSwitchingStacks(const ElfFile& elf, const FdeIndex* fdes, const UnwindRule* rule,
                       uint64_t elf_pc, bool interrupted) {
  const bool delivers_exception = rule != nullptr && DeliversExceptions(*rule);
  if (!interrupted && !delivers_exception) return false;
  const NearbyCode code(elf, elf_pc);
  for (size_t load = 0; load < code.size(); ++load) {
    if (!code.LoadsStackPointer(load)) continue;
    const bool has_loaded = code.LeadsTo(load, code.pc());
    // libgcc calls a function that overwrites the saved registers and the return address with the
    // handler's, then a hook for debuggers, and then loads them.
    if (delivers_exception && (has_loaded || code.LeadsTo(code.pc(), load, /*max_calls=*/1))) {
      return true;
    }
    // Code that ends in a jump may have loaded other registers before rsp.
    const bool jumps = code.LeadsToIndirectJump(load);
    if (!interrupted || !(has_loaded || (jumps && code.LeadsTo(code.pc(), load)))) continue;
    const uint64_t address = elf_pc - code.pc() + load;
    const std::optional<Fde> fde = fdes != nullptr ? fdes->Find(address) : std::nullopt;
    const std::optional<UnwindRule> at_load = fde ? RunCfiProgram(*fde, address) : std::nullopt;
    if (at_load ? IsLostWithStackPointer(*at_load) : jumps) return true;
  }
  return false;
}

UnwindRule RuleForInstallingHandler(UnwindRule rule) {
  rule.kind = UnwindRule::Kind::kInstallingHandler;
  rule.lost_registers |= kPreservedRegisters | 1U << kFpRegister;
  const auto others = std::ranges::remove_if(
      rule.values, [](const ValueRule& value) { return value.target != kReturnAddressRegister; });
  rule.values.erase(others.begin(), others.end());
  return rule;
}

}  // namespace everflame

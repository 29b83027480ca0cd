#include "userspace/binary/code_rules.h"

#include <array>
#include <string_view>

#include "userspace/binary/arch/x86_64/code_window.h"
#include "userspace/binary/arch/x86_64/instruction.h"
#include "userspace/binary/arch/x86_64/return_trace.h"
#include "userspace/binary/arch/x86_64/stack_switch.h"

namespace everflame {
namespace {

constexpr size_t kMaxEntryCodeBytes = 96;

// Whether the address lies in the code at which the kernel starts a process. The header alone
// does not tell: a library's entry point is often just its first function.
bool IsInEntryCode(const ElfFile& elf, uint64_t elf_address) {
  const uint64_t entry = elf.header().e_entry;
  if (elf_address - entry >= kMaxEntryCodeBytes) return false;
  const CodeWindow start(elf, entry);
  const int first = start.Has(0, kEndBranch) ? std::ssize(kEndBranch) : 0;
  // A program clears rbp and makes one call. glibc's loader passes rsp to a call, and ends by
  // jumping to the program.
  const bool is_program = start.Has(first, "\x31\xed") || start.Has(first, "\x48\x31\xed");
  if (!is_program && !start.Has(first, "\x48\x89\xe7\xe8")) return false;

  std::array<uint8_t, kMaxEntryCodeBytes> buffer;
  const Bytes code = Bytes(buffer).first(elf.ReadAtAddress(entry, buffer));
  size_t length = 0;
  while (const std::optional<Instruction> instruction = DecodeInstruction(code.subspan(length))) {
    length += instruction->length;
    if (instruction->IsIndirectJump() || (is_program && instruction->IsCall())) break;
  }
  return elf_address - entry < length;
}

// The child's side of musl's clone: xor %ebp, %ebp; pop %rdi; call *%r9; then its exit.
bool IsInThreadEntryCode(const CodeWindow& code) {
  for (int offset = 0; offset >= -14; --offset) {
    if (code.Has(offset, "\x31\xed\x5f\x41\xff\xd1")) return true;
  }
  return false;
}

// Parent and child leave `clone` at the same instruction, and the child soon clears rbp.
bool IsLeavingClone(const CodeWindow& code) {
  if (!code.FollowsSystemCall()) return false;
  for (int offset = 0; offset <= 8; ++offset) {
    if (code.Has(offset, "\xc3\x31\xed") || code.Has(offset, "\x31\xed\x5f")) return true;
  }
  return false;
}

}  // namespace

UnwindRule MakeRuleFromCode(const ElfFile& elf, uint64_t elf_pc, bool interrupted) {
  const CodeWindow code(elf, elf_pc);
  if (auto rule = MatchSignalTrampoline(code, interrupted)) return *std::move(rule);

  UnwindRule rule;
  const CodeReader read = [&elf](uint64_t address, std::span<uint8_t> out) {
    return elf.ReadAtAddress(address, out);
  };
  if (IsInEntryCode(elf, interrupted ? elf_pc : elf_pc - 1) || IsInThreadEntryCode(code)) {
    rule.kind = UnwindRule::Kind::kRoot;
  } else if (std::optional<UnwindRule> traced = TraceToReturn(read, elf_pc, interrupted)) {
    rule = *std::move(traced);
  }
  rule.starts_thread = interrupted && IsLeavingClone(code);
  rule.position_offset = interrupted ? 0 : -1;
  return rule;
}

bool CanReturnTo(const ElfFile& elf, uint64_t elf_address) {
  const CodeWindow code(elf, elf_address);
  return code.FollowsCall() || MatchSignalTrampoline(code, /*interrupted=*/false) ||
         IsFiberTrampoline(code);
}

}  // namespace everflame

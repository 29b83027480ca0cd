#include "userspace/binary/arch/x86_64/code_window.h"

#include <cstring>

#include "userspace/binary/arch/x86_64/instruction.h"

namespace everflame {
namespace {

// The kernel's ucontext lies at the stack pointer. These are its registers, by DWARF's numbers.
constexpr int32_t kSignalContextOffset = 40;
constexpr std::array<uint8_t, kRegisterCount> kSignalContextRegisters = {
    8, 9, 10, 11, 12, 13, 14, 15, 5, 4, 6, 3, 1, 0, 2, 7, 16};

UnwindRule SignalFrameRule(int8_t position_offset) {
  UnwindRule rule{.kind = UnwindRule::Kind::kExact,
                  .interrupts_caller = true,
                  .position_offset = position_offset,
                  .cfa = {.kind = ValueRule::Kind::kRegister, .number = kSpRegister}};
  int32_t offset = kSignalContextOffset;
  for (const uint8_t number : kSignalContextRegisters) {
    rule.AddSaved(number, offset);
    offset += 8;
  }
  return rule;
}

}  // namespace

CodeWindow::CodeWindow(const ElfFile& elf, uint64_t elf_address) {
  // The address may lie just past the end of its segment.
  for (const uint64_t back : {0, 1}) {
    const std::optional<uint64_t> file_offset = elf.ToFileOffset(elf_address - back);
    if (!file_offset || *file_offset < kReach) continue;
    elf.Read(*file_offset + back - kReach, content_);
    return;
  }
}

bool CodeWindow::Has(int offset, std::string_view bytes) const {
  return offset >= -kReach && offset + std::ssize(bytes) <= kReach &&
         std::memcmp(content_.data() + kReach + offset, bytes.data(), bytes.size()) == 0;
}

bool CodeWindow::FollowsCall() const {
  // Prefixes do not change where a call ends, and without them it takes at most seven bytes.
  for (size_t length = 2; length <= 7; ++length) {
    const auto instruction = DecodeInstruction(Bytes(content_).subspan(kReach - length, length));
    if (instruction && instruction->length == length && instruction->IsCall()) return true;
  }
  return false;
}

std::optional<int32_t> CodeWindow::DirectCallDistance() const {
  if (!Has(-5, "\xe8")) return std::nullopt;
  return ByteReader(Bytes(content_).subspan(kReach - 4)).Read<int32_t>();
}

bool CodeWindow::FollowsSystemCall() const {
  for (const std::string_view tested : {"\x0f\x05\x48\x85\xc0", "\x0f\x05\x85\xc0"}) {
    const int length = static_cast<int>(tested.size());
    // One short conditional jump may have been passed as well.
    const bool follows_jump = (content_[kReach - 2] & 0xf0) == 0x70 && Has(-length - 2, tested);
    if (Has(-length, tested) || follows_jump) return true;
  }
  return Has(-2, "\x0f\x05");
}

std::optional<UnwindRule> MatchSignalTrampoline(const CodeWindow& code, bool interrupted) {
  // mov $SYS_rt_sigreturn, %rax (or %eax); syscall
  for (const std::string_view trampoline : {std::string_view("\x48\xc7\xc0\x0f\0\0\0\x0f\x05", 9),
                                            std::string_view("\xb8\x0f\0\0\0\x0f\x05", 7)}) {
    const int length = static_cast<int>(trampoline.size());
    if (code.Has(0, trampoline)) return SignalFrameRule(0);
    if (interrupted && (code.Has(2 - length, trampoline) || code.Has(-length, trampoline))) {
      return SignalFrameRule(-1);
    }
  }
  return std::nullopt;
}

}  // namespace everflame

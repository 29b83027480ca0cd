#include "userspace/runtime/hotspot/probes/probe_sites.h"

#include <algorithm>
#include <array>

#include "userspace/binary/cfi/fde_index.h"
#include "userspace/frames/registers.h"

namespace everflame::hotspot {
namespace {

std::optional<uint64_t> OffsetOfCode(const ElfFile& elf, uint64_t elf_address) {
  for (const Elf64_Phdr& segment : elf.segments()) {
    if (segment.p_type == PT_LOAD && (segment.p_flags & PF_X) != 0 &&
        elf_address - segment.p_vaddr < segment.p_filesz) {
      return elf_address - segment.p_vaddr + segment.p_offset;
    }
  }
  return std::nullopt;
}

std::optional<uint64_t> StartOfFunctionAt(const ElfFile& elf, uint64_t elf_address) {
  // The index does not outlive this call, so it need not own the file.
  const auto index = FdeIndex::Open({std::shared_ptr<void>(), &elf});
  return index ? index->FunctionStart(elf_address) : std::nullopt;
}

}  // namespace

std::optional<uint64_t> FunctionProbeOffset(const ElfFile& elf, uint64_t elf_address) {
  constexpr std::array<uint8_t, 4> kEndbr64 = {0xf3, 0x0f, 0x1e, 0xfa};
  const std::optional<uint64_t> offset = OffsetOfCode(elf, elf_address);
  std::array<uint8_t, kEndbr64.size()> code{};
  if (!offset || StartOfFunctionAt(elf, elf_address) != elf_address ||
      elf.Read(*offset, code) != code.size()) {
    return std::nullopt;
  }
  // The kernel must single-step endbr64, at 15 times the cost of the push that follows it.
  return code == kEndbr64 ? *offset + code.size() : *offset;
}

std::optional<uint64_t> NopProbeOffset(const ElfFile& elf, uint64_t elf_address) {
  constexpr uint8_t kNop = 0x90;
  const std::optional<uint64_t> offset = OffsetOfCode(elf, elf_address);
  uint8_t code = 0;
  if (!offset || !StartOfFunctionAt(elf, elf_address)) return std::nullopt;
  return elf.Read(*offset, {&code, 1}) == 1 && code == kNop ? offset : std::nullopt;
}

// The arguments look like "8@%r12 -4@%eax".
std::optional<uint8_t> FirstUsdtRegister(std::string_view arguments) {
  constexpr std::string_view kWordInRegister = "8@%";
  constexpr std::array<std::string_view, kRip> kNames = {"rax", "rdx", "rcx", "rbx", "rsi", "rdi",
                                                         "rbp", "rsp", "r8",  "r9",  "r10", "r11",
                                                         "r12", "r13", "r14", "r15"};
  const std::string_view first = arguments.substr(0, arguments.find(' '));
  if (!first.starts_with(kWordInRegister)) return std::nullopt;
  const auto* found = std::ranges::find(kNames, first.substr(kWordInRegister.size()));
  if (found == kNames.end()) return std::nullopt;
  return found - kNames.begin();
}

}  // namespace everflame::hotspot

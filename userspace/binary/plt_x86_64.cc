#include <absl/container/flat_hash_map.h>

#include <array>
#include <optional>

#include "userspace/binary/plt.h"

namespace everflame {
namespace {

// The GOT slot through which the stub at this address jumps. Reading the instruction works for
// every linker's layout, whereas counting stubs does not.
std::optional<uint64_t> DecodeStub(const ElfFile& elf, uint64_t stub) {
  std::array<uint8_t, 16> bytes{};
  ByteReader code(std::span(bytes).first(elf.ReadAtAddress(stub, bytes)));
  const auto accept = [&code](std::string_view opcode) {
    ByteReader ahead = code;
    if (!std::ranges::equal(ahead.Take(opcode.size()), AsBytes(opcode))) return false;
    code = ahead;
    return true;
  };
  accept("\xf3\x0f\x1e\xfa");                    // endbr64
  if (accept("\x41\xbb")) code.Read<int32_t>();  // mov $index, %r11d
  accept("\xf2");                                // bnd
  if (!accept("\xff\x25")) return std::nullopt;  // jmp *distance(%rip)
  const int64_t distance = code.Read<int32_t>();
  return code.ok() ? std::optional(stub + code.position() + distance) : std::nullopt;
}

// Stubs are 8 or 16 bytes long, and not every linker says which.
std::optional<uint64_t> SlotOfStubAround(const ElfFile& elf, uint64_t address) {
  if (const auto slot = DecodeStub(elf, address & ~uint64_t{7})) return slot;
  return DecodeStub(elf, address & ~uint64_t{15});
}

std::string NameOfTarget(const ElfFile& elf, std::span<const SymbolTable> tables,
                         const Elf64_Rela& relocation) {
  if (ELF64_R_TYPE(relocation.r_info) != R_X86_64_IRELATIVE) {
    return SymbolTable(elf, SHT_DYNSYM).NameOfSymbol(ELF64_R_SYM(relocation.r_info));
  }
  const uint64_t selector = relocation.r_addend;
  SymbolMatch match = std::move(MatchSymbols(tables, {&selector, 1}).front());
  return match.start == selector ? std::move(match.name) : std::string();
}

}  // namespace

std::vector<std::string> FindPltTargets(const ElfFile& elf, std::span<const SymbolTable> tables,
                                        std::span<const uint64_t> elf_addresses) {
  std::vector<std::string> targets(elf_addresses.size());
  if (elf.header().e_machine != EM_X86_64) return targets;
  absl::flat_hash_map<uint64_t, std::vector<size_t>> indexes_by_slot;
  for (const char* name : {".plt", ".plt.sec", ".plt.got", ".iplt"}) {
    const ElfFile::Section* section = elf.FindSection(name);
    for (size_t i = 0; section != nullptr && i < elf_addresses.size(); ++i) {
      if (elf_addresses[i] - section->header.sh_addr >= section->header.sh_size) continue;
      if (const auto slot = SlotOfStubAround(elf, elf_addresses[i])) {
        indexes_by_slot[*slot].push_back(i);
      }
    }
  }
  int selectors_left = 64;  // Each costs a pass over the symbols.
  for (const char* name : {".rela.plt", ".rela.dyn"}) {
    const ElfFile::Section* section = elf.FindSection(name);
    if (section == nullptr || indexes_by_slot.empty()) continue;
    ForEachRecord<Elf64_Rela>(elf, section->header, [&](const Elf64_Rela& relocation) {
      const uint32_t type = ELF64_R_TYPE(relocation.r_info);
      if (type != R_X86_64_JUMP_SLOT && type != R_X86_64_GLOB_DAT && type != R_X86_64_IRELATIVE) return;
      const auto wanted = indexes_by_slot.extract(relocation.r_offset);
      if (!wanted || (type == R_X86_64_IRELATIVE && --selectors_left < 0)) return;
      const std::string target = NameOfTarget(elf, tables, relocation);
      for (const size_t i : wanted.mapped()) targets[i] = target;
    });
  }
  return targets;
}

}  // namespace everflame

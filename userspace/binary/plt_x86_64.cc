#include <absl/container/btree_map.h>

#include <array>
#include <optional>

#include "userspace/binary/plt.h"

namespace everflame {
namespace {

// The GOT slot through which the stub at this address jumps. Reading the instruction works for
// every linker's layout, whereas counting stubs does not.
std::optional<uint64_t> DecodeStub(const ElfFile& elf, uint64_t stub) {
  std::array<uint8_t, 16> bytes{};
  ByteReader code({bytes.data(), elf.ReadAtAddress(stub, bytes)});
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

// GOT slots, or the addresses of functions, with the indexes of the addresses that lead to each.
using Leads = absl::btree_map<uint64_t, std::vector<size_t>>;

Leads FindSlots(const ElfFile& elf, std::span<const uint64_t> addresses) {
  Leads slots;
  for (const char* name : {".plt", ".plt.sec", ".plt.got", ".iplt"}) {
    const ElfFile::Section* section = elf.FindSection(name);
    for (size_t i = 0; section != nullptr && i < addresses.size(); ++i) {
      if (addresses[i] - section->header.sh_addr >= section->header.sh_size) continue;
      if (const auto slot = SlotOfStubAround(elf, addresses[i])) slots[*slot].push_back(i);
    }
  }
  return slots;
}

// The function that selects an implementation at load time bears the name that callers use.
void NameSelectors(const Leads& selectors, std::span<const SymbolTable> tables,
                   std::vector<std::string>& targets) {
  std::vector<uint64_t> addresses;
  for (const auto& [address, indexes] : selectors) addresses.push_back(address);
  const std::vector<SymbolMatch> matches = MatchSymbols(tables, addresses);
  for (size_t i = 0; i < matches.size(); ++i) {
    if (matches[i].start != addresses[i]) continue;
    for (const size_t index : selectors.at(addresses[i])) targets[index] = matches[i].name;
  }
}

}  // namespace

std::vector<std::string> FindPltTargets(const ElfFile& elf, std::span<const SymbolTable> tables,
                                        std::span<const uint64_t> elf_addresses) {
  std::vector<std::string> targets(elf_addresses.size());
  if (elf.header().e_machine != EM_X86_64) return targets;
  Leads slots = FindSlots(elf, elf_addresses);
  Leads selectors;
  const SymbolTable imports(elf, SHT_DYNSYM);
  for (const char* name : {".rela.plt", ".rela.dyn"}) {
    const ElfFile::Section* section = elf.FindSection(name);
    if (section == nullptr || slots.empty()) continue;
    ForEachRecord<Elf64_Rela>(elf, section->header, [&](const Elf64_Rela& relocation) {
      const auto slot = slots.find(relocation.r_offset);
      if (slot == slots.end()) return;
      for (const size_t index : slot->second) {
        if (ELF64_R_TYPE(relocation.r_info) == R_X86_64_IRELATIVE) {
          selectors[relocation.r_addend].push_back(index);
        } else {
          targets[index] = imports.NameOfSymbol(ELF64_R_SYM(relocation.r_info));
        }
      }
      slots.erase(slot);
    });
  }
  NameSelectors(selectors, tables, targets);
  return targets;
}

}  // namespace everflame

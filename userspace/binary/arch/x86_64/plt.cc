#include <absl/container/btree_map.h>

#include <array>
#include <optional>

#include "userspace/binary/cfi/fde_index.h"
#include "userspace/binary/elf/dynamic_segment.h"
#include "userspace/binary/elf/plt.h"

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

// Without section headers, any address may lie in a stub.
Leads FindSlotsAnywhere(const ElfFile& elf, std::span<const uint64_t> addresses) {
  Leads slots;
  for (size_t i = 0; i < addresses.size(); ++i) {
    if (const auto slot = SlotOfStubAround(elf, addresses[i])) slots[*slot].push_back(i);
  }
  return slots;
}

// Code built with -fno-plt ends functions with the very jump that a stub in .plt.got makes. But
// only the unwind entry of such stubs both begins with that jump and has a size that is a multiple
// of 8.
void KeepOnlyStubTables(const std::shared_ptr<const ElfFile>& elf,
                        std::span<const uint64_t> addresses, Leads& slots) {
  const auto unwind_index = slots.empty() ? nullptr : FdeIndex::Open(elf);
  for (auto& [slot, indexes] : slots) {
    std::erase_if(indexes, [&](size_t index) {
      const auto entry = unwind_index ? unwind_index->Find(addresses[index]) : std::nullopt;
      return !entry || (entry->end - entry->start) % 8 != 0 || !DecodeStub(*elf, entry->start);
    });
  }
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

std::vector<std::string> FindPltTargets(const std::shared_ptr<const ElfFile>& file,
                                        std::span<const SymbolTable> tables,
                                        std::span<const uint64_t> elf_addresses) {
  const ElfFile& elf = *file;
  std::vector<std::string> targets(elf_addresses.size());
  if (elf.header().e_machine != EM_X86_64) return targets;
  const SymbolTable imports(elf, SHT_DYNSYM);
  const bool lacks_sections = !imports.empty() && !imports.has_section();
  Leads slots =
      lacks_sections ? FindSlotsAnywhere(elf, elf_addresses) : FindSlots(elf, elf_addresses);
  Leads selectors;
  const auto follow = [&](const Elf64_Shdr& relocations) {
    if (slots.empty()) return;
    ForEachRecord<Elf64_Rela>(elf, relocations, [&](const Elf64_Rela& relocation) {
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
  };
  if (lacks_sections) {
    const DynamicTables dynamic = ReadDynamicSegment(elf);
    follow(dynamic.plt_relocations);
    KeepOnlyStubTables(file, elf_addresses, slots);
    follow(dynamic.relocations);
  } else {
    for (const char* name : {".rela.plt", ".rela.dyn"}) {
      if (const ElfFile::Section* section = elf.FindSection(name)) follow(section->header);
    }
  }
  NameSelectors(selectors, tables, targets);
  return targets;
}

}  // namespace everflame

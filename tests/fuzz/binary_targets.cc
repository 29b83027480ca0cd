// The readers of ELF files, on damaged copies of small real ones.
#include <algorithm>

#include "tests/fuzz/target.h"
#include "userspace/binary/file_symbols.h"
#include "userspace/binary/unwind_table.h"
#include "userspace/runtime/hotspot/probe_points.h"

namespace everflame::fuzz {
namespace {

std::shared_ptr<const ElfFile> ElfOf(std::string_view input) {
  return ElfFile::FromBytes(AsBytes(input)).value_or(nullptr);
}

// Sorted, and spread over each section of code.
std::vector<uint64_t> CodeAddresses(const ElfFile& elf) {
  constexpr uint64_t kPerSection = 48;
  std::vector<uint64_t> addresses;
  for (const auto& [name, header] : elf.sections()) {
    if ((header.sh_flags & SHF_EXECINSTR) == 0 || addresses.size() > 2 * kPerSection) continue;
    const uint64_t step = std::max<uint64_t>(header.sh_size / kPerSection, 3);
    for (uint64_t i = 0; i < kPerSection && i * step <= header.sh_size; ++i) {
      addresses.push_back(header.sh_addr + i * step);
    }
  }
  std::ranges::sort(addresses);
  addresses.erase(std::unique(addresses.begin(), addresses.end()), addresses.end());
  return addresses;
}

bool RunUnwindTables(std::string_view input) {
  const auto elf = ElfOf(input);
  if (!elf) return false;
  UnwindTable table(elf);
  bool found_frame = false;
  for (const uint64_t address : CodeAddresses(*elf)) {
    table.IsReturnAddress(address);
    const UnwindRule& rule = table.Find(address, /*interrupted=*/address % 4 != 0);
    for (const ValueRule& value : rule.values) REQUIRE(value.target <= kDwarfReturnAddress);
    found_frame |= rule.values.size() > 1;
  }
  return found_frame;
}

// Returns the depth of the deepest inlining, or 0 if no function has a name.
size_t ResolveAll(const std::shared_ptr<const ElfFile>& elf) {
  constexpr size_t kMaxDwarfBytes = 1 << 20;
  const std::vector<uint64_t> addresses = CodeAddresses(*elf);
  const auto stacks = FileSymbols({elf, "/subject"}, kMaxDwarfBytes).Resolve(addresses);
  REQUIRE(stacks.size() == addresses.size());
  size_t deepest = 0;
  for (const std::vector<SourceFrame>& stack : stacks) {
    REQUIRE(!stack.empty());
    for (const SourceFrame& frame : stack) REQUIRE(!frame.name.empty());
    if (!stack.back().system_name.empty()) deepest = std::max(deepest, stack.size());
  }
  return deepest;
}

bool RunSymbols(std::string_view input) {
  const auto elf = ElfOf(input);
  if (!elf) return false;
  // A breakpoint goes to each of these places.
  const hotspot::ProbePoints points = hotspot::FindProbePoints(*elf);
  for (const auto* list : {&points.pauses, &points.allocations}) {
    for (const hotspot::ProbePoint& point : *list) REQUIRE(point.file_offset < input.size());
  }
  return ResolveAll(elf) > 0 && !points.pauses.empty();
}

bool RunDwarf(std::string_view input) {
  const auto elf = ElfOf(input);
  return elf && ResolveAll(elf) > 1;
}

bool RunGoTables(std::string_view input) {
  const bool has_rules = RunUnwindTables(input);
  return RunDwarf(input) && has_rules;
}

// The content and the header of each section whose name begins like one of these.
Parts SectionParts(std::string_view input, std::initializer_list<std::string_view> beginnings) {
  const auto elf = ElfOf(input);
  if (!elf) return {};
  Parts parts;
  const auto add = [&](uint64_t offset, uint64_t size) {
    if (offset < input.size()) parts.push_back(input.substr(offset, size));
  };
  add(0, sizeof(Elf64_Ehdr));
  add(elf->header().e_phoff, elf->segments().size() * sizeof(Elf64_Phdr));
  for (size_t i = 0; i < elf->sections().size(); ++i) {
    const ElfFile::Section& section = elf->sections()[i];
    const auto begins = [&](std::string_view start) { return section.name.starts_with(start); };
    if (std::ranges::none_of(beginnings, begins)) continue;
    add(elf->header().e_shoff + i * sizeof(Elf64_Shdr), sizeof(Elf64_Shdr));
    add(section.header.sh_offset, section.header.sh_size);
  }
  return parts;
}

Inputs ReadPrograms(std::initializer_list<const char*> names) {
  Inputs programs;
  for (const char* name : names) programs.push_back(ReadFile(ProgramPath(name), 1 << 20).value());
  return programs;
}

}  // namespace

std::vector<Target> BinaryTargets() {
  return {
      {"unwind_tables", 500, RunUnwindTables,
       [] { return ReadPrograms({"gcc.so", "unindexed.so", "debug_frame.so", "bare.so"}); },
       [](std::string_view input) {
         return SectionParts(input, {".eh_frame", ".debug_frame", ".text"});
       }},
      {"symbols", 500, RunSymbols,
       [] { return ReadPrograms({"ibt.so", "stripped.so", "mini_debug.so"}); },
       [](std::string_view input) {
         return SectionParts(input, {".sym", ".str", ".dyns", ".plt", ".rela", ".note", ".gnu_"});
       }},
      {"dwarf", 500, RunDwarf,
       [] { return ReadPrograms({"gcc.so", "clang.so", "debug_frame.so", "unindexed.so"}); },
       [](std::string_view input) { return SectionParts(input, {".debug_"}); }},
      {"go_tables", 500, RunGoTables, [] { return ReadPrograms({"go116", "go118", "go120"}); },
       [](std::string_view input) { return SectionParts(input, {".go", ".noptr", ".rodata"}); }}};
}

}  // namespace everflame::fuzz

// The readers of ELF files, on damaged copies of small real ones.
#include <algorithm>
#include <filesystem>

#include "tests/fuzz/scratch_file.h"
#include "tests/fuzz/target.h"
#include "userspace/binary/demangle/demangle.h"
#include "userspace/binary/file_symbols.h"
#include "userspace/binary/unwind_table.h"
#include "userspace/runtime/hotspot/probes/probe_points.h"

namespace everflame::fuzz {
namespace {

std::shared_ptr<const ElfFile> ElfOf(std::string_view input) {
  return ElfFile::FromBytes(AsBytes(input)).value_or(nullptr);
}

// Sorted, and spread over each section of code, or else over a segment.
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
  for (const Elf64_Phdr& segment : elf.segments()) {
    if ((segment.p_flags & PF_X) == 0 || !addresses.empty()) continue;
    for (uint64_t i = 0; i < 4 * kPerSection; ++i) {
      addresses.push_back(segment.p_vaddr + i * (segment.p_filesz / (4 * kPerSection)));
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
    table.KindOfWaiterAt(address);
    const UnwindRule& rule = table.Find(address, /*interrupted=*/address % 4 != 0);
    for (const ValueRule& value : rule.values) REQUIRE(value.target <= kReturnAddressRegister);
    found_frame |= rule.values.size() > 1;
  }
  return found_frame;
}

// Returns the depth of the deepest inlining, or 0 if no function has a name.
size_t ResolveAll(const std::shared_ptr<const ElfFile>& elf,
                  const std::shared_ptr<const RootDirectory>& root = nullptr) {
  constexpr size_t kMaxDwarfBytes = 1 << 20;
  const std::vector<uint64_t> addresses = CodeAddresses(*elf);
  FileSymbols symbols({elf, "/subject", root}, kMaxDwarfBytes);
  REQUIRE(symbols.NameVariables(addresses).size() == addresses.size());
  const auto stacks = symbols.Resolve(addresses);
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
  return ResolveAll(elf) > 0 && (!points.pauses.empty() || elf->sections().empty());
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
  if (elf->sections().empty()) {
    for (const Elf64_Phdr& segment : elf->segments()) add(segment.p_offset, segment.p_filesz);
  }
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

// The input is the .dwo and the .dwp of each of four sound libraries.
bool RunSplitDwarf(std::string_view input) {
  static const Inputs libraries =
      ReadPrograms({"split_gcc4.so", "split_gcc5.so", "split_clang4.so", "split_clang5.so"});
  const ScratchFile file(input);
  const std::filesystem::path folder = file.name() + ".root";
  std::filesystem::create_directory(folder);
  for (const char* name : {"split.dwo", "subject.dwp"}) {
    std::filesystem::create_hard_link(file.name(), folder / name);
  }
  const auto root = std::make_shared<RootDirectory>(RootDirectory::Open(folder).value());
  size_t deepest = 0;
  for (const std::string& library : libraries) {
    deepest = std::max(deepest, ResolveAll(ElfOf(library), root));
  }
  std::filesystem::remove_all(folder);
  return deepest > 1;
}

bool RunDemangler(std::string_view input) {
  const std::string name = DisplayName(input);
  REQUIRE(name.empty() == input.empty());
  REQUIRE(name.size() < 5000);
  return name != input;
}

Inputs DemanglerSeeds() {
  return {
      "_ZNK2ns3FooIiE3barEPKcm.constprop.0.cold",
      "_Z4callIJidEEvDpOT_",
      "_ZZ3runiENKUlvE_clEv",
      "_ZThn8_N12_GLOBAL__N_13FooD2Ev",
      "_Z1fI1pIiiES0_IS1_S1_ELi3EEDTplfp_fp0_ET_T0_",
      "_ZN60_$LT$alloc..string..String$u20$as$u20$core..fmt..Display$GT$3fmt17h0123456789abcdefE",
      "_ZN4shop8checkoutEPZNS_8checkoutEiE25_ZN4shop8checkoutEi.Frame.actor",
      "_ZN4shopW4shopW4cart1B1fEv",
      "_ZZZ4mainENK3$_2clIiEEN4shop4TaskET_ENKUlvE_clEv",
      "_ZZ1fIiEv1AIXsrSt7is_sameIT_cE5valueEEEN1B1gEv",
      "_Z1fIIicEEvDpT_",
      "_ZGVbN2v__ZN2ns1fEd",
      "_GLOBAL__sub_I__ZN4shop8checkoutEi",
      "___Z3runv_block_invoke",
      "_ZN1r13gr$uf6$$udf$e14$u8a08$$u7b97$17h0123456789abcdefE",
      "_RINvCs81A5zIvoKoi_1r1aKAh1_h2_EKTb1_c78_EEB2_",
      "_RINvCs81A5zIvoKoi_1r1eKVNtNtB2_1E1CS1xan1_EEB2_",
      "_RINvCs81A5zIvoKoi_1r1sKRe6869_NtB2_1EEB2_",
      "_RINvCs81A5zIvoKoi_1ru9gre_6ka8iWmRm1_m9_EB2_",
      "_RNCNvCs6xxl1lAjzDf_1a4main0.llvm.7",
      "_RNvXCs6_1aINtB2_1WINtC1b3MaphAtj3_EENtC4core7Display3fmtB2_"};
}

}  // namespace

std::vector<Target> BinaryTargets() {
  return {
      {"demangler", 10000, RunDemangler, DemanglerSeeds},

      {"unwind_tables", 500, RunUnwindTables,
       [] {
         return ReadPrograms(
             {"gcc.so", "unindexed.so", "debug_frame.so", "bare.so", "sectionless_unindexed.so"});
       },
       [](std::string_view input) {
         return SectionParts(input, {".eh_frame", ".debug_frame", ".text"});
       }},
      {"symbols", 500, RunSymbols,
       [] { return ReadPrograms({"ibt.so", "stripped.so", "mini_debug.so", "sectionless.so"}); },
       [](std::string_view input) {
         return SectionParts(input, {".sym", ".str", ".dyns", ".plt", ".rela", ".note", ".gnu_"});
       }},
      {"dwarf", 500, RunDwarf,
       [] {
         return ReadPrograms({"gcc.so", "clang.so", "debug_frame.so", "unindexed.so", "zstd.so",
                              "lto.so", "skeleton.so"});
       },
       [](std::string_view input) { return SectionParts(input, {".debug_"}); }},
      {"split_dwarf", 200, RunSplitDwarf,
       [] {
         return ReadPrograms({"split_gcc4.dwo", "split_gcc5.dwo", "split_clang4.dwo",
                              "split_clang5.dwo", "split_gcc4.dwp", "split_gcc5.dwp",
                              "split_clang4.dwp", "split_clang5.dwp"});
       },
       [](std::string_view input) { return SectionParts(input, {".debug_"}); }},
      {"go_tables", 500, RunGoTables, [] { return ReadPrograms({"go116", "go118", "go120"}); },
       [](std::string_view input) { return SectionParts(input, {".go", ".noptr", ".rodata"}); }}};
}

}  // namespace everflame::fuzz

#include "userspace/binary/go/layout.h"

#include <algorithm>
#include <array>
#include <vector>

namespace everflame {
namespace {

constexpr uint64_t kMaxGoSearchBytes = 256 << 20;
constexpr size_t kGoSearchChunkItems = 4096;

// The runtime's `moduledata`, as words.
using GoModule = std::array<uint64_t, 56>;
constexpr size_t kGoModuleHeaderWord = 0;
constexpr size_t kGoModuleNamesWord = 1;
constexpr size_t kGoModuleTextWord = 22;
constexpr size_t kGo118ModuleFunctionDataWord = 38;
constexpr size_t kGo120ModuleFunctionDataWord = 40;

template <typename T>
std::span<uint8_t> GoBytesOf(T& words) {
  return {reinterpret_cast<uint8_t*>(words.data()), words.size() * sizeof(words[0])};
}

// Calls visit(item, offset in the section) until that returns true.
template <typename Item, typename Visit>
bool SearchGoSection(const ElfFile& elf, const ElfFile::Section* section, const Visit& visit) {
  if (section == nullptr) return false;
  const uint64_t size = std::min(section->header.sh_size, kMaxGoSearchBytes);
  std::vector<Item> items(kGoSearchChunkItems);
  for (uint64_t offset = 0; offset < size;) {
    const size_t count =
        elf.Read(section->header.sh_offset + offset, GoBytesOf(items)) / sizeof(Item);
    if (count == 0) break;
    for (size_t i = 0; i < count && offset < size; ++i, offset += sizeof(Item)) {
      if (visit(items[i], offset)) return true;
    }
  }
  return false;
}

// The header's first word: a magic number, two zeros, the instruction unit and the pointer size.
std::optional<GoFormat> GoFormatOf(uint64_t first_word) {
  switch (first_word & ~(uint64_t{0xff} << 48)) {
    case 0x08000000'fffffffa:
      return GoFormat::kGo116;
    case 0x08000000'fffffff0:
      return GoFormat::kGo118;
    case 0x08000000'fffffff1:
      return GoFormat::kGo120;
    default:
      return std::nullopt;
  }
}

std::optional<GoLayout> ReadGoHeader(const ElfFile& elf, uint64_t file_offset) {
  std::array<uint64_t, 9> words{};
  elf.Read(file_offset, GoBytesOf(words));
  const std::optional<GoFormat> format = GoFormatOf(words[0]);
  if (!format) return std::nullopt;
  const bool is_absolute = format == GoFormat::kGo116;
  const auto offsets = std::span(words).subspan(is_absolute ? 3 : 4, 5);
  if (offsets.front() == 0 || !std::ranges::is_sorted(offsets) || offsets.back() > elf.size()) {
    return std::nullopt;
  }
  return GoLayout{.format = *format,
                  .function_count = words[1],
                  .instruction_unit = static_cast<uint8_t>(words[0] >> 48),
                  .names = file_offset + offsets[0],
                  .unit_files = file_offset + offsets[1],
                  .file_names = file_offset + offsets[2],
                  .pc_values = file_offset + offsets[3],
                  .functions = file_offset + offsets[4],
                  .text_base = is_absolute ? 0 : words[3]};
}

// The module starts with pointers to the header and to the names, by which it can be recognised.
std::optional<GoModule> FindGoModule(const ElfFile& elf, uint64_t header, uint64_t names) {
  GoModule module{};
  const auto is_found = [&] {
    return module[kGoModuleHeaderWord] == header && module[kGoModuleNamesWord] == names;
  };
  const ElfFile::Section* data = elf.FindSection(".go.module");
  if (data == nullptr) data = elf.FindSection(".noptrdata");
  if (SearchGoSection<uint64_t>(elf, data, [&](uint64_t word, uint64_t offset) {
        if (word != header) return false;
        elf.Read(data->header.sh_offset + offset, GoBytesOf(module));
        return is_found();
      })) {
    return module;
  }

  // Some linkers leave a position-independent file's pointers in its relocations alone.
  const ElfFile::Section* relocations = elf.FindSection(".rela.dyn");
  uint64_t start = 0;
  if (!SearchGoSection<Elf64_Rela>(elf, relocations, [&](const Elf64_Rela& entry, uint64_t) {
        start = entry.r_offset;
        return static_cast<uint64_t>(entry.r_addend) == header;
      })) {
    return std::nullopt;
  }
  SearchGoSection<Elf64_Rela>(elf, relocations, [&](const Elf64_Rela& entry, uint64_t) {
    const uint64_t word = (entry.r_offset - start) / sizeof(uint64_t);
    if (word < module.size()) module[word] = entry.r_addend;
    return false;
  });
  return is_found() ? std::optional(module) : std::nullopt;
}

// From Go 1.26 the data ends the table's section, and the module lists its start and its end.
// Their place moves between releases that share a magic number: 1.27 has three more words before.
uint64_t FindGoFunctionData(const GoModule& module, GoFormat format, const Elf64_Shdr& section) {
  if (format == GoFormat::kGo118) return module[kGo118ModuleFunctionDataWord];
  for (size_t word = kGo120ModuleFunctionDataWord; word + 1 < module.size(); ++word) {
    const uint64_t end = module[word + 1];
    if (end == section.sh_addr + section.sh_size && module[word] > section.sh_addr &&
        module[word] < end) {
      return module[word];
    }
  }
  return module[kGo120ModuleFunctionDataWord];
}

std::optional<GoLayout> ReadGoLayout(const ElfFile& elf, const Elf64_Shdr& section,
                                     uint64_t offset) {
  std::optional<GoLayout> layout = ReadGoHeader(elf, section.sh_offset + offset);
  if (!layout) return std::nullopt;
  if (layout->format == GoFormat::kGo116) {
    layout->function_data_base = 0;
    return layout;
  }
  const uint64_t names_address = section.sh_addr + (layout->names - section.sh_offset);
  if (const auto module = FindGoModule(elf, section.sh_addr + offset, names_address)) {
    layout->text_base = (*module)[kGoModuleTextWord];
    layout->function_data_base = FindGoFunctionData(*module, layout->format, section);
  }
  // The start of .text would be a guess: with cgo, C code comes first.
  return layout->text_base != 0 ? layout : std::nullopt;
}

}  // namespace

std::optional<GoLayout> FindGoLayout(const ElfFile& elf) {
  for (const char* name : {".gopclntab", ".data.rel.ro.gopclntab"}) {
    if (const auto* section = elf.FindSection(name)) return ReadGoLayout(elf, section->header, 0);
  }
  if (elf.FindSection(".noptrdata") == nullptr) return std::nullopt;

  // An external linker merges the table of a position-independent file into this section.
  const ElfFile::Section* merged = elf.FindSection(".data.rel.ro");
  uint64_t start = 0;
  const bool is_found = SearchGoSection<uint64_t>(elf, merged, [&](uint64_t word, uint64_t offset) {
    start = offset;
    return GoFormatOf(word) && ReadGoHeader(elf, merged->header.sh_offset + offset);
  });
  return is_found ? ReadGoLayout(elf, merged->header, start) : std::nullopt;
}

}  // namespace everflame

#include "userspace/binary/dwarf_image.h"

#include <zlib.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <string>

namespace everflame {
namespace {

constexpr std::array kNeededSections = {".debug_info",        ".debug_abbrev", ".debug_line",
                                        ".debug_line_str",    ".debug_str",    ".debug_addr",
                                        ".debug_str_offsets", ".debug_ranges", ".debug_rnglists"};

struct StoredSection {
  const char* name;
  uint64_t file_offset;
  uint64_t stored_bytes;
  uint64_t bytes;
  bool is_compressed;
};

std::vector<StoredSection> FindNeededSections(const ElfFile& elf) {
  constexpr uint64_t kBeyondAnyLimit = uint64_t{1} << 48;  // Keeps sums from overflowing.
  std::vector<StoredSection> found;
  for (const char* name : kNeededSections) {
    const ElfFile::Section* section = elf.FindSection(name);
    if (section == nullptr || section->header.sh_type == SHT_NOBITS) continue;
    const Elf64_Shdr& header = section->header;
    StoredSection stored{name, header.sh_offset, header.sh_size, header.sh_size, false};
    if ((header.sh_flags & SHF_COMPRESSED) != 0) {
      Elf64_Chdr packing{};
      elf.Read(header.sh_offset, {reinterpret_cast<uint8_t*>(&packing), sizeof(packing)});
      stored = {name, header.sh_offset + sizeof(packing), header.sh_size - sizeof(packing),
                packing.ch_size, true};
    }
    stored.bytes = std::min(stored.bytes, kBeyondAnyLimit);
    found.push_back(stored);
  }
  return found;
}

bool Inflate(const ElfFile& elf, const StoredSection& section, std::span<uint8_t> out) {
  z_stream stream{};
  if (out.size() > UINT32_MAX || inflateInit(&stream) != Z_OK) return false;
  stream.next_out = out.data();
  stream.avail_out = out.size();
  std::vector<uint8_t> input(64 << 10);
  // No honest stream is much longer than what it holds.
  const uint64_t input_bytes = std::min<uint64_t>(section.stored_bytes, 2 * out.size() + 64);
  int result = Z_OK;
  for (uint64_t done = 0; result == Z_OK && done < input_bytes; done += input.size()) {
    stream.next_in = input.data();
    stream.avail_in = elf.Read(section.file_offset + done, input);
    result = inflate(&stream, Z_NO_FLUSH);
  }
  inflateEnd(&stream);
  return result == Z_STREAM_END && stream.avail_out == 0;
}

Elf64_Ehdr ImageHeader(const ElfFile& elf, size_t section_count) {
  return {.e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
          .e_type = ET_DYN,
          .e_machine = elf.header().e_machine,
          .e_version = EV_CURRENT,
          .e_shoff = sizeof(Elf64_Ehdr),
          .e_ehsize = sizeof(Elf64_Ehdr),
          .e_shentsize = sizeof(Elf64_Shdr),
          .e_shnum = static_cast<uint16_t>(section_count),
          .e_shstrndx = static_cast<uint16_t>(section_count - 1)};
}

}  // namespace

uint64_t DwarfImageBytes(const ElfFile& elf) {
  uint64_t bytes = 0;
  for (const StoredSection& section : FindNeededSections(elf)) bytes += section.bytes;
  return bytes;
}

std::vector<char> ReadDwarfImage(const ElfFile& elf, uint64_t max_bytes) {
  const std::vector<StoredSection> sections = FindNeededSections(elf);
  std::vector<Elf64_Shdr> headers(1);
  std::string names(1, '\0');
  uint64_t end = sizeof(Elf64_Ehdr) + (sections.size() + 2) * sizeof(Elf64_Shdr);
  uint64_t total = 0;
  for (const StoredSection& section : sections) {
    headers.push_back({.sh_name = static_cast<uint32_t>(names.size()),
                       .sh_type = SHT_PROGBITS,
                       .sh_offset = end,
                       .sh_size = section.bytes});
    names.append(section.name).push_back('\0');
    end += section.bytes + 1;  // The NUL between sections ends any string that was left open.
    total += section.bytes;
  }
  if (total > max_bytes) return {};
  headers.push_back({.sh_type = SHT_STRTAB, .sh_offset = end, .sh_size = names.size()});

  std::vector<char> image(end + names.size());
  const Elf64_Ehdr header = ImageHeader(elf, headers.size());
  std::memcpy(image.data(), &header, sizeof(header));
  std::memcpy(&image[header.e_shoff], headers.data(), headers.size() * sizeof(Elf64_Shdr));
  std::ranges::copy(names, &image[end]);
  for (size_t i = 0; i < sections.size(); ++i) {
    const StoredSection& section = sections[i];
    const std::span out(reinterpret_cast<uint8_t*>(&image[headers[i + 1].sh_offset]),
                        section.bytes);
    const bool complete = section.is_compressed ? Inflate(elf, section, out)
                                                : elf.Read(section.file_offset, out) == out.size();
    if (!complete) return {};
  }
  return image;
}

}  // namespace everflame

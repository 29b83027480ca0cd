#include "userspace/runtime/hotspot/probes/usdt_notes.h"

#include <bcc/bcc_elf.h>

#include <cstddef>

namespace everflame::hotspot {
namespace {

// BCC trusts each note to hold three addresses and three strings.
bool AreNotesWhole(Bytes section) {
  ByteReader reader(section);
  const auto take_padded = [&reader](uint64_t size) {
    const Bytes taken = reader.Take(size);
    reader.Take(-size % 4);
    return taken;
  };
  while (reader.remaining() > 0) {
    const auto header = reader.Read<Elf64_Nhdr>();
    take_padded(header.n_namesz);
    ByteReader body(take_padded(header.n_descsz));
    body.Take(3 * sizeof(uint64_t));
    for (int i = 0; i < 3; ++i) body.ReadString();
    if (!body.ok() || body.remaining() != 0) return false;
  }
  return reader.ok();
}

// BCC reads files by name, and the target could change its own after our check. So BCC gets a
// private file with nothing in it but the checked notes.
std::vector<uint8_t> WrapNotesInElf(Bytes notes) {
  struct Headers {
    Elf64_Ehdr file;
    Elf64_Shdr sections[3];
    char names[16] = "\0.note.stapsdt";
  };
  const Headers headers{
      .file = {.e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
               .e_type = ET_DYN,
               .e_machine = EM_X86_64,
               .e_version = EV_CURRENT,
               .e_shoff = offsetof(Headers, sections),
               .e_ehsize = sizeof(Elf64_Ehdr),
               .e_phentsize = sizeof(Elf64_Phdr),
               .e_shentsize = sizeof(Elf64_Shdr),
               .e_shnum = 3,
               .e_shstrndx = 1},
      .sections = {{},
                   {.sh_type = SHT_STRTAB,
                    .sh_offset = offsetof(Headers, names),
                    .sh_size = sizeof(Headers::names)},
                   {.sh_name = 1,
                    .sh_type = SHT_NOTE,
                    .sh_offset = sizeof(Headers),
                    .sh_size = notes.size(),
                    .sh_addralign = 4}}};
  std::vector<uint8_t> image(sizeof(headers) + notes.size());
  std::memcpy(image.data(), &headers, sizeof(headers));
  std::memcpy(image.data() + sizeof(headers), notes.data(), notes.size());
  return image;
}

}  // namespace

std::vector<UsdtNote> ParseUsdtNotes(Bytes section) {
  if (section.empty() || !AreNotesWhole(section)) return {};
  const auto file = ElfFile::FromBytes(WrapNotesInElf(section));
  if (!file.ok()) return {};
  std::vector<UsdtNote> notes;
  const auto add = [](const char* /*path*/, const bcc_elf_usdt* probe, void* list) {
    if (probe->semaphore != 0) return;  // Raising it would write to the target.
    static_cast<std::vector<UsdtNote>*>(list)->push_back({probe->name, probe->arg_fmt, probe->pc});
  };
  bcc_elf_foreach_usdt(fmt::format("/proc/self/fd/{}", (*file)->fd()).c_str(), add, &notes);
  return notes;
}

std::vector<UsdtNote> ReadUsdtNotes(const ElfFile& elf) {
  constexpr size_t kMaxSectionBytes = 1 << 20;
  const ElfFile::Section* section = elf.FindSection(".note.stapsdt");
  const auto bytes = section ? elf.ReadSection(*section, kMaxSectionBytes) : std::nullopt;
  return bytes ? ParseUsdtNotes(*bytes) : std::vector<UsdtNote>();
}

}  // namespace everflame::hotspot

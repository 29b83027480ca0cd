#include "userspace/binary/elf/notes.h"

#include <algorithm>

namespace everflame {
namespace {

using std::string_view_literals::operator""sv;

// The next note's content, if it is whole and has this owner and type.
std::optional<Bytes> TakeNote(ByteReader& reader, std::string_view owner, uint32_t type) {
  const auto take_padded = [&reader](uint64_t size) {
    const Bytes taken = reader.Take(size);
    reader.Take(-size % 4);
    return taken;
  };
  const auto header = reader.Read<Elf64_Nhdr>();
  const bool is_owner = std::ranges::equal(take_padded(header.n_namesz), AsBytes(owner));
  const Bytes content = take_padded(header.n_descsz);
  return reader.ok() && is_owner && header.n_type == type ? std::optional(content) : std::nullopt;
}

}  // namespace

std::string FindBuildId(Bytes notes) {
  constexpr size_t kMaxBuildIdBytes = 64;
  for (ByteReader reader(notes); reader.remaining() > 0;) {
    const std::optional<Bytes> content = TakeNote(reader, "GNU\0"sv, NT_GNU_BUILD_ID);
    if (!content || content->size() > kMaxBuildIdBytes) continue;
    std::string id;
    for (const uint8_t byte : *content) id += fmt::format("{:02x}", byte);
    return id;
  }
  return {};
}

std::vector<UsdtNote> ParseUsdtNotes(Bytes section) {
  constexpr uint32_t kUsdtNoteType = 3;
  std::vector<UsdtNote> notes;
  ByteReader reader(section);
  while (reader.remaining() > 0) {
    const std::optional<Bytes> content = TakeNote(reader, "stapsdt\0"sv, kUsdtNoteType);
    if (!content) continue;
    ByteReader body(*content);
    UsdtNote note{.elf_address = body.Read<uint64_t>()};
    body.Read<uint64_t>();  // The base, which only prelinking moves.
    const auto semaphore = body.Read<uint64_t>();
    body.ReadString();  // The provider.
    note.name = body.ReadString();
    note.arguments = body.ReadString();
    if (!body.ok() || body.remaining() != 0) return {};
    if (semaphore == 0) notes.push_back(std::move(note));  // Raising one writes to the target.
  }
  if (!reader.ok()) return {};
  return notes;
}

std::vector<UsdtNote> ReadUsdtNotes(const ElfFile& elf) {
  constexpr size_t kMaxSectionBytes = 1 << 20;
  const ElfFile::Section* section = elf.FindSection(".note.stapsdt");
  const auto bytes = section ? elf.ReadSection(*section, kMaxSectionBytes) : std::nullopt;
  return bytes ? ParseUsdtNotes(*bytes) : std::vector<UsdtNote>();
}

}  // namespace everflame

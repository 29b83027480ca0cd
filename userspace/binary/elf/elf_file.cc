#include "userspace/binary/elf/elf_file.h"

#include <sys/mman.h>

#include <algorithm>
#include <cstring>

#include "userspace/base/files.h"
#include "userspace/binary/elf/notes.h"

namespace everflame {
namespace {

constexpr size_t kMaxSegments = 256;
constexpr size_t kMaxSections = 1024;
constexpr size_t kMaxSectionNamesBytes = 1 << 18;
constexpr size_t kMaxSectionNameLength = 64;
constexpr size_t kMaxNoteBytes = 4096;

}  // namespace

template <typename T>
std::vector<T> ElfFile::ReadTable(uint64_t file_offset, size_t count) const {
  std::vector<T> table(count);
  const size_t bytes =
      Read(file_offset, {reinterpret_cast<uint8_t*>(table.data()), count * sizeof(T)});
  table.resize(bytes / sizeof(T));
  return table;
}

absl::StatusOr<std::shared_ptr<const ElfFile>> ElfFile::Open(Descriptor file) {
  const std::optional<FileStatus> status = StatusOf(file.get());
  if (!status) return ErrnoFailure("cannot inspect the file");
  ElfFile elf;
  elf.file_ = std::make_shared<const Descriptor>(std::move(file));
  elf.size_ = status->size;
  RETURN_IF_ERROR(elf.ReadHeaders());
  return std::make_shared<const ElfFile>(std::move(elf));
}

absl::StatusOr<std::shared_ptr<const ElfFile>> ElfFile::Open(
    std::shared_ptr<const FileBytes> bytes) {
  ElfFile elf;
  elf.size_ = bytes->size();
  elf.bytes_ = std::move(bytes);
  RETURN_IF_ERROR(elf.ReadHeaders());
  return std::make_shared<const ElfFile>(std::move(elf));
}

std::shared_ptr<const ElfFile> ElfFile::WithCandidates(Candidates candidates) const {
  auto elf = std::make_shared<ElfFile>(*this);
  elf->candidates_ = std::move(candidates);
  return elf;
}

uint64_t ElfFile::recoveries() const {
  uint64_t count = bytes_ ? bytes_->recoveries() : 0;
  if (!candidates_) return count;
  for (const auto& candidate : *candidates_) count += candidate->recoveries();
  return count;
}

absl::Status ElfFile::ReadHeaders() {
  const auto headers = ReadTable<Elf64_Ehdr>(0, 1);
  if (headers.empty() || std::memcmp(headers[0].e_ident, ELFMAG, SELFMAG) != 0) {
    return InvalidInput("not an ELF file");
  }
  header_ = headers[0];
  if (header_.e_ident[EI_CLASS] != ELFCLASS64 || header_.e_ident[EI_DATA] != ELFDATA2LSB) {
    return InvalidInput("not a 64-bit little-endian ELF file");
  }
  if (header_.e_phentsize == sizeof(Elf64_Phdr)) {
    tables_->segments =
        ReadTable<Elf64_Phdr>(header_.e_phoff, std::min<size_t>(header_.e_phnum, kMaxSegments));
  }
  ReadSections();
  ReadBuildId();
  return absl::OkStatus();
}

absl::StatusOr<std::shared_ptr<const ElfFile>> ElfFile::FromBytes(Bytes image) {
  Descriptor file(memfd_create("everflame-image", MFD_CLOEXEC));
  if (!file) return ErrnoFailure("cannot create a memory file");
  RETURN_IF_ERROR(
      WriteAll(file.get(), {reinterpret_cast<const char*>(image.data()), image.size()}));
  return Open(std::move(file));
}

void ElfFile::ReadSections() {
  if (header_.e_shentsize != sizeof(Elf64_Shdr)) return;
  const auto headers =
      ReadTable<Elf64_Shdr>(header_.e_shoff, std::min<size_t>(header_.e_shnum, kMaxSections));
  std::vector<uint8_t> names;
  if (header_.e_shstrndx < headers.size()) {
    const Elf64_Shdr& table = headers[header_.e_shstrndx];
    names = ReadTable<uint8_t>(table.sh_offset,
                               std::min<uint64_t>(table.sh_size, kMaxSectionNamesBytes));
  }
  tables_->sections.reserve(headers.size());
  for (const Elf64_Shdr& header : headers) {
    ByteReader reader(names);
    reader.Seek(header.sh_name);
    tables_->sections.push_back(
        {std::string(reader.ReadString().substr(0, kMaxSectionNameLength)), header});
  }
}

void ElfFile::ReadBuildId() {
  const auto search = [this](uint64_t file_offset, uint64_t size) {
    if (!tables_->build_id.empty()) return;
    tables_->build_id =
        FindBuildId(ReadTable<uint8_t>(file_offset, std::min<uint64_t>(size, kMaxNoteBytes)));
  };
  // Sections come first: the segments of a separate debug file describe the stripped one.
  if (const Section* note = FindSection(".note.gnu.build-id")) {
    search(note->header.sh_offset, note->header.sh_size);
  }
  for (const Elf64_Phdr& segment : tables_->segments) {
    if (segment.p_type == PT_NOTE) search(segment.p_offset, segment.p_filesz);
  }
}

const ElfFile::Section* ElfFile::FindSection(std::string_view name) const {
  const auto found = std::ranges::find(tables_->sections, name, &Section::name);
  return found == tables_->sections.end() ? nullptr : &*found;
}

const Elf64_Phdr* ElfFile::FindSegment(uint32_t type) const {
  const auto found = std::ranges::find(tables_->segments, type, &Elf64_Phdr::p_type);
  return found == tables_->segments.end() ? nullptr : &*found;
}

std::optional<uint64_t> ElfFile::AddressOfMapping(uint64_t file_offset, uint64_t length) const {
  // A mapping starts on a page, which may also hold the end of the segment before the code.
  for (const Elf64_Phdr& segment : tables_->segments) {
    if (segment.p_type != PT_LOAD || (segment.p_flags & PF_X) == 0) continue;
    const bool overlaps = file_offset >= segment.p_offset
                              ? file_offset - segment.p_offset < segment.p_filesz
                              : segment.p_offset - file_offset < length;
    if (overlaps) return segment.p_vaddr - segment.p_offset + file_offset;
  }
  return std::nullopt;
}

std::optional<uint64_t> ElfFile::ToFileOffset(uint64_t elf_address) const {
  for (const Elf64_Phdr& segment : tables_->segments) {
    const uint64_t distance = elf_address - segment.p_vaddr;
    if (segment.p_type == PT_LOAD && distance < segment.p_filesz)
      return segment.p_offset + distance;
  }
  return std::nullopt;
}

size_t ElfFile::Read(uint64_t file_offset, std::span<uint8_t> out) const {
  return bytes_ ? bytes_->Read(file_offset, out) : ReadAt(fd(), file_offset, out);
}

size_t ElfFile::ReadAtAddress(uint64_t elf_address, std::span<uint8_t> out) const {
  const std::optional<uint64_t> file_offset = ToFileOffset(elf_address);
  return file_offset ? Read(*file_offset, out) : 0;
}

std::optional<std::vector<uint8_t>> ElfFile::ReadSection(const Section& section,
                                                         size_t max_bytes) const {
  const Elf64_Shdr& header = section.header;
  if (header.sh_type == SHT_NOBITS || header.sh_size > std::min<uint64_t>(max_bytes, size_)) {
    return std::nullopt;
  }
  std::vector<uint8_t> content = ReadTable<uint8_t>(header.sh_offset, header.sh_size);
  if (content.size() != header.sh_size) return std::nullopt;
  return content;
}

}  // namespace everflame

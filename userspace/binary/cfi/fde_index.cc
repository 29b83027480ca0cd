#include "userspace/binary/cfi/fde_index.h"

#include <dwarf.h>

#include <array>
#include <utility>

#include "userspace/base/arch/machine.h"

namespace everflame {
namespace {

constexpr size_t kMaxIndexedCfiBytes = 32 << 20;
constexpr size_t kMaxCachedCies = 32;
constexpr size_t kUsualCfiRecordBytes = 256;

// A static program has no PT_GNU_EH_FRAME, so without section headers nothing points to .eh_frame.
// Linkers put it near the end of a read-only segment, and it begins with a plain CIE that the next
// record refers to.
std::optional<ElfFile::Section> FindUnlistedEhFrame(const ElfFile& elf) {
  constexpr std::string_view kPlainCie("\0\0\0\0\1zR\0", 8);
  constexpr size_t kChunkBytes = 64 << 10;
  std::vector<uint8_t> chunk(kChunkBytes + kUsualCfiRecordBytes);
  uint64_t bytes_left = 2 * kMaxIndexedCfiBytes;
  for (const Elf64_Phdr& segment : elf.segments()) {
    if (segment.p_type != PT_LOAD || (segment.p_flags & PF_W) != 0) continue;
    const uint64_t size = segment.p_filesz;
    uint64_t start = (size - std::min<uint64_t>(size, kMaxIndexedCfiBytes - 4)) & ~uint64_t{3};
    for (; start < size && bytes_left > 0; start += kChunkBytes, bytes_left -= kChunkBytes) {
      const Bytes bytes = Bytes(chunk).first(elf.Read(segment.p_offset + start, chunk));
      for (size_t at = 0; at < std::min({bytes.size(), kChunkBytes, size - start}); at += 4) {
        ByteReader reader(bytes.subspan(at));
        const uint64_t length = reader.Read<uint32_t>();
        if (!std::ranges::equal(reader.Take(kPlainCie.size()), AsBytes(kPlainCie))) continue;
        reader.Seek(length + 8);
        if (reader.Read<uint32_t>() != length + 8) continue;
        return ElfFile::Section{.header = {.sh_addr = segment.p_vaddr + start + at,
                                           .sh_offset = segment.p_offset + start + at,
                                           .sh_size = size - start - at}};
      }
    }
  }
  return std::nullopt;
}

}  // namespace

std::shared_ptr<const FdeIndex> FdeIndex::Open(std::shared_ptr<const ElfFile> elf) {
  if (!elf || elf->header().e_machine != kElfMachine) return nullptr;
  const std::shared_ptr<FdeIndex> index(new FdeIndex(std::move(elf)));
  const auto add = [&](const ElfFile::Section* section, CfiFormat format) {
    if (section != nullptr) index->AddSection(*section, format);
  };
  const ElfFile& file = *index->elf_;
  if (!index->AddSearchTable()) {
    const auto unlisted = file.sections().empty() ? FindUnlistedEhFrame(file) : std::nullopt;
    add(unlisted ? &*unlisted : file.FindSection(".eh_frame"), CfiFormat::kEhFrame);
  }
  // Code built without unwind tables is often linked with some that has them.
  add(file.FindSection(".debug_frame"), CfiFormat::kDebugFrame);
  return index->sources_.empty() ? nullptr : index;
}

bool FdeIndex::AddSearchTable() {
  const Elf64_Phdr* segment = elf_->FindSegment(PT_GNU_EH_FRAME);
  if (segment == nullptr) return false;
  std::array<uint8_t, 24> bytes;
  ByteReader reader(Bytes(bytes).first(elf_->Read(segment->p_offset, bytes)));
  const auto [version, frames_encoding, count_encoding, table_encoding] =
      reader.Read<std::array<uint8_t, 4>>();
  const uint64_t frames = ReadEncodedPointer(reader, frames_encoding, segment->p_vaddr);
  const uint64_t count = ReadEncodedPointer(reader, count_encoding, segment->p_vaddr);
  const std::optional<uint64_t> frames_offset = elf_->ToFileOffset(frames);
  if (!reader.ok() || version != 1 || !frames_offset ||
      table_encoding != (DW_EH_PE_datarel | DW_EH_PE_sdata4)) {
    return false;
  }
  std::optional<AddressTable> table = AddressTable::Open(
      *elf_, segment->p_offset + reader.position(), count, /*has_wide_entries=*/false);
  if (!table) return false;
  sources_.push_back({.format = CfiFormat::kEhFrame,
                      .position_to_file_offset = *frames_offset - frames,
                      .address_base = segment->p_vaddr,
                      .position_base = segment->p_vaddr,
                      .table = *std::move(table)});
  return true;
}

void FdeIndex::AddSection(const ElfFile::Section& section, CfiFormat format) {
  const Elf64_Phdr* first_segment = elf_->FindSegment(PT_LOAD);
  if (!first_segment || (section.header.sh_flags & SHF_COMPRESSED) != 0) return;
  const std::optional<std::vector<uint8_t>> content =
      elf_->ReadSection(section, kMaxIndexedCfiBytes);
  if (!content) return;

  Source source{.format = format, .address_base = first_segment->p_vaddr};
  if (format == CfiFormat::kEhFrame) source.position_base = section.header.sh_addr;
  source.position_to_file_offset = section.header.sh_offset - source.position_base;

  std::vector<AddressTable::NarrowEntry> entries;
  for (Bytes rest = *content; !rest.empty();) {
    const size_t offset = content->size() - rest.size();
    const uint64_t position = source.position_base + offset;
    const std::optional<CfiRecordHeader> header = ParseCfiRecordHeader(rest, position, format);
    if (!header || header->record_bytes > rest.size()) break;
    const Bytes body = rest.first(header->record_bytes).subspan(header->header_bytes);
    rest = rest.subspan(header->record_bytes);

    auto cie = header->cie_position ? FindCie(source, *header->cie_position) : nullptr;
    if (!cie) continue;
    const std::optional<Fde> fde = ParseFde(body, position + header->header_bytes, std::move(cie));
    // A linker leaves the entries of discarded functions at address zero.
    if (!fde || fde->start == 0 || fde->start - source.address_base > INT32_MAX) continue;
    entries.push_back(
        {static_cast<int32_t>(fde->start - source.address_base), static_cast<int32_t>(offset)});
  }
  if (entries.empty()) return;
  source.table = AddressTable::FromUnsorted(std::move(entries));
  sources_.push_back(std::move(source));
}

std::optional<Fde> FdeIndex::Find(uint64_t elf_address) const {
  for (const Source& source : sources_) {
    const auto entry = source.table.Find(static_cast<int64_t>(elf_address - source.address_base));
    if (!entry) continue;
    const uint64_t position = source.position_base + entry->value;
    const std::optional<Record> record = ReadRecord(source, position);
    if (!record || !record->header.cie_position) continue;
    std::shared_ptr<const Cie> cie = FindCie(source, *record->header.cie_position);
    if (!cie) continue;
    auto fde = ParseFde(record->body(), position + record->header.header_bytes, std::move(cie));
    if (fde && fde->start <= elf_address && elf_address < fde->end) return fde;
  }
  return std::nullopt;
}

std::optional<uint64_t> FdeIndex::FunctionStart(uint64_t elf_address) const {
  const std::optional<Fde> fde = Find(elf_address);
  return fde ? std::optional(fde->start) : std::nullopt;
}

size_t FdeIndex::MemoryBytes() const {
  size_t bytes = sizeof(*this);
  for (const Source& source : sources_) bytes += sizeof(source) + source.table.MemoryBytes();
  return bytes;
}

std::optional<FdeIndex::Record> FdeIndex::ReadRecord(const Source& source,
                                                     uint64_t position) const {
  const uint64_t file_offset = position + source.position_to_file_offset;
  std::vector<uint8_t> bytes(kUsualCfiRecordBytes);
  bytes.resize(elf_->Read(file_offset, bytes));
  const auto header = ParseCfiRecordHeader(bytes, position, source.format);
  if (!header) return std::nullopt;
  const bool is_whole = header->record_bytes <= bytes.size();
  bytes.resize(header->record_bytes);
  if (!is_whole && elf_->Read(file_offset, bytes) != bytes.size()) return std::nullopt;
  return Record{*header, std::move(bytes)};
}

std::shared_ptr<const Cie> FdeIndex::FindCie(const Source& source, uint64_t position) const {
  const uint64_t file_offset = position + source.position_to_file_offset;
  const std::scoped_lock lock(cies_mutex_);
  if (const auto found = cies_.find(file_offset); found != cies_.end()) return found->second;

  std::optional<Cie> cie;
  if (const auto record = ReadRecord(source, position); record && !record->header.cie_position) {
    cie = ParseCie(record->body());
  }
  if (cies_.size() == kMaxCachedCies) cies_.clear();
  return cies_[file_offset] = cie ? std::make_shared<const Cie>(*std::move(cie)) : nullptr;
}

}  // namespace everflame

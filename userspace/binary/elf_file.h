#pragma once

#include <elf.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "userspace/base/byte_reader.h"
#include "userspace/base/descriptor.h"
#include "userspace/base/status.h"

namespace everflame {

// The headers of one untrusted ELF file, and checked reads of the rest. It is immutable, so
// threads can share it. The file is read and never mapped: its owner could truncate it.
class ElfFile {
 public:
  struct Section {
    std::string name;
    Elf64_Shdr header;
  };

  static absl::StatusOr<std::shared_ptr<const ElfFile>> Open(Descriptor file);
  // For an image that is no file, such as the vDSO or MiniDebugInfo.
  static absl::StatusOr<std::shared_ptr<const ElfFile>> FromBytes(Bytes image);

  int fd() const { return file_.get(); }
  uint64_t size() const { return size_; }
  const Elf64_Ehdr& header() const { return header_; }
  const std::vector<Elf64_Phdr>& segments() const { return segments_; }
  const std::vector<Section>& sections() const { return sections_; }
  // In lower-case hexadecimal; empty if the file has none.
  const std::string& build_id() const { return build_id_; }

  const Section* FindSection(std::string_view name) const;
  const Elf64_Phdr* FindSegment(uint32_t type) const;

  // The ELF address of the first byte of an executable mapping that starts at `file_offset`.
  std::optional<uint64_t> AddressOfMapping(uint64_t file_offset, uint64_t length) const;
  std::optional<uint64_t> ToFileOffset(uint64_t elf_address) const;

  // These fill `out` as far as the file goes, and return the number of bytes read.
  size_t Read(uint64_t file_offset, std::span<uint8_t> out) const;
  size_t ReadAtAddress(uint64_t elf_address, std::span<uint8_t> out) const;

  // The section as stored. Nothing if it has no bytes, is cut short or exceeds `max_bytes`.
  std::optional<std::vector<uint8_t>> ReadSection(const Section& section, size_t max_bytes) const;

 private:
  explicit ElfFile(Descriptor file) : file_(std::move(file)) {}

  template <typename T>
  std::vector<T> ReadTable(uint64_t file_offset, size_t count) const;
  void ReadSections();
  void ReadBuildId();

  Descriptor file_;
  uint64_t size_ = 0;
  Elf64_Ehdr header_{};
  std::vector<Elf64_Phdr> segments_;
  std::vector<Section> sections_;
  std::string build_id_;
};

}  // namespace everflame

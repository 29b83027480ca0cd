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

// The bytes of a file that need not stay open. Threads can share them.
class FileBytes {
 public:
  virtual ~FileBytes() = default;

  virtual uint64_t size() const = 0;
  // Fills `out` as far as the file goes. Gives nothing if the file has changed or cannot be opened.
  virtual size_t Read(uint64_t file_offset, std::span<uint8_t> out) const = 0;
  // How often it has become readable again after a failed read.
  virtual uint64_t recoveries() const = 0;
};

// The headers of one untrusted ELF file, and checked reads of the rest. It is immutable, so
// threads can share it. The file is read and never mapped: its owner could truncate it.
class ElfFile {
 public:
  struct Section {
    std::string name;
    Elf64_Shdr header;
  };

  static absl::StatusOr<std::shared_ptr<const ElfFile>> Open(Descriptor file);
  static absl::StatusOr<std::shared_ptr<const ElfFile>> Open(
      std::shared_ptr<const FileBytes> bytes);
  // For an image that is no file, such as the vDSO or MiniDebugInfo.
  static absl::StatusOr<std::shared_ptr<const ElfFile>> FromBytes(Bytes image);

  // The same file, with all that may be its debug or supplementary file. Nothing else is searched
  // for then, so what is cached about it holds for every process that has the same candidates.
  using Candidates = std::vector<std::shared_ptr<const ElfFile>>;
  std::shared_ptr<const ElfFile> WithCandidates(Candidates candidates) const;
  const std::optional<Candidates>& candidates() const { return candidates_; }

  // When this changes, what was worked out from the file or its candidates may have had gaps.
  uint64_t recoveries() const;

  // Negative for a file that was opened from FileBytes.
  int fd() const { return file_ ? file_->get() : -1; }
  uint64_t size() const { return size_; }
  const Elf64_Ehdr& header() const { return header_; }
  const std::vector<Elf64_Phdr>& segments() const { return tables_->segments; }
  const std::vector<Section>& sections() const { return tables_->sections; }
  // In lower-case hexadecimal; empty if the file has none.
  const std::string& build_id() const { return tables_->build_id; }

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
  struct Tables {
    std::vector<Elf64_Phdr> segments;
    std::vector<Section> sections;
    std::string build_id;
  };

  ElfFile() = default;

  template <typename T>
  std::vector<T> ReadTable(uint64_t file_offset, size_t count) const;
  absl::Status ReadHeaders();
  void ReadSections();
  void ReadBuildId();

  SharedDescriptor file_;  // One of these two is set.
  std::shared_ptr<const FileBytes> bytes_;
  uint64_t size_ = 0;
  Elf64_Ehdr header_{};
  std::shared_ptr<Tables> tables_ = std::make_shared<Tables>();  // Copies share them.
  std::optional<Candidates> candidates_;
};

}  // namespace everflame

#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "userspace/base/files.h"
#include "userspace/binary/elf/elf_file.h"
#include "userspace/binary/source_frame.h"

namespace everflame {

struct SymbolSources {
  std::shared_ptr<const ElfFile> elf;
  std::string path;                           // As the process sees it.
  std::shared_ptr<const RootDirectory> root;  // The process's root; may be null.
};

// Names the addresses of one file from all that describes it; docs/symbols.md gives the order.
// Each call passes over the symbol tables once, so callers batch addresses and cache the results.
class FileSymbols {
 public:
  FileSymbols(SymbolSources sources, size_t max_dwarf_bytes);
  FileSymbols(FileSymbols&&) noexcept;
  FileSymbols& operator=(FileSymbols&&) noexcept;
  ~FileSymbols();

  // One entry per address, never empty, with the innermost inlined call first. A frame that no
  // source names is called `file+0x1a2b0`, and has no system name.
  std::vector<std::vector<SourceFrame>> Resolve(std::span<const uint64_t> sorted_elf_addresses);
  // The variable that contains each address. Empty where there is none.
  std::vector<std::string> NameVariables(std::span<const uint64_t> sorted_elf_addresses);

  // The size of the DWARF if it exceeded `max_dwarf_bytes`, so that lines and inlined calls are
  // missing. Otherwise 0.
  uint64_t skipped_dwarf_bytes() const { return skipped_dwarf_bytes_; }
  bool dwarf_too_large() const { return skipped_dwarf_bytes_ != 0; }
  // Counts the next time that the file is opened.
  void set_max_dwarf_bytes(size_t bytes) { max_dwarf_bytes_ = bytes; }

  const SymbolSources& sources() const { return sources_; }
  size_t MemoryBytes() const;
  // Drops tables, indexes and debug files. The next Resolve opens them again.
  void ReleaseMemory();

 private:
  class Opened;

  Opened& Open();

  SymbolSources sources_;
  size_t max_dwarf_bytes_;
  uint64_t skipped_dwarf_bytes_ = 0;
  std::unique_ptr<Opened> opened_;
};

}  // namespace everflame

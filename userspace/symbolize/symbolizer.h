#pragma once

#include <absl/container/node_hash_map.h>

#include "userspace/base/clock.h"
#include "userspace/base/memory_governor.h"
#include "userspace/base/token_bucket.h"
#include "userspace/frames/code.h"
#include "userspace/symbolize/file_names.h"

namespace everflame {

struct SymbolizerLimits {
  size_t max_dwarf_bytes = 512 << 20;  // For one file.
  size_t max_open_bytes = 1 << 30;     // Tables and indexes that are kept between batches.
  size_t max_names_bytes = 256 << 20;
  MemoryGovernor* governor = nullptr;  // If there is one, large DWARF needs spare memory.
};

// Keeps the names of every file that is still in use, within limits.
class Symbolizer {
 public:
  explicit Symbolizer(SymbolizerLimits limits) : limits_(limits) {}

  // `file` identifies the file for as long as somebody else keeps it alive. The result is valid
  // until Trim().
  const FileNames& Prepare(const Code& file, const SymbolSources& sources,
                           std::span<const uint64_t> elf_addresses,
                           std::span<const uint64_t> variable_addresses = {});

  // Forgets files that are gone, names beyond the limit, and names that could now have more detail.
  void Trim();
  void ReleaseMemory();

 private:
  struct Entry {
    std::weak_ptr<const Code> file;
    FileNames names;
    uint64_t recoveries = 0;  // The file's. Names from before a later one may have gaps.
    uint64_t last_use = 0;
  };

  std::vector<Entry*> NewestFirst();
  size_t DwarfLimit() const;
  void LimitOpenBytes(size_t max_bytes);
  void ReportSkippedDwarf(const std::string& path, uint64_t bytes);

  SymbolizerLimits limits_;
  absl::node_hash_map<const Code*, Entry> files_;
  uint64_t uses_ = 0;
  TokenBucket shortage_reports_{60 * kSecond};
};

}  // namespace everflame

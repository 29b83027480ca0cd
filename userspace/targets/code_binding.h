#pragma once

#include "userspace/process/memory.h"
#include "userspace/targets/files/binary_cache.h"

namespace everflame {

// What is known about the code in one mapping.
struct CodeBinding {
  CodeRegion region;
  std::shared_ptr<Binary> binary;  // Null for generated code.
  bool is_worth_retrying = false;

  bool HasFailed() const { return is_worth_retrying || (binary && binary->HasFailed()); }
};

// One process's side of binding its mappings.
struct CodeBinder {
  BinaryCache& binaries;
  BinaryCache::Mapper mapper;
  const ProcessMemory& memory;
  int64_t process_start_unix_ns = 0;

  // Adds to `sources` what the process is to hold while it lives.
  CodeBinding Bind(const Mapping& mapping, FileSources& sources) const;
};

}  // namespace everflame

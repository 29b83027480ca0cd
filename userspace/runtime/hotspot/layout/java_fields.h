#pragma once

#include "userspace/runtime/hotspot/layout/vm.h"

namespace everflame::hotspot {

struct FieldPlace {
  uint32_t name_index = 0;  // In the class's constant pool.
  uint32_t offset = 0;      // In the object.

  bool operator==(const FieldPlace&) const = default;
};

// The instance fields among the first `count` of a table of six 16-bit words each (up to JDK 20).
std::vector<FieldPlace> ParseFieldTable(Bytes table, size_t count);
// The declared instance fields in a stream of variable-length numbers (from JDK 21).
std::vector<FieldPlace> ParseFieldStream(Bytes stream);

using FieldOffsets = absl::flat_hash_map<std::string, uint32_t>;

// The instance fields that a loaded class declares. Empty if they cannot be read.
FieldOffsets ReadInstanceFields(const Vm& vm, uint64_t klass);

}  // namespace everflame::hotspot

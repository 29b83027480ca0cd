#pragma once

#include "userspace/runtime/hotspot/layout/vm.h"

namespace everflame::hotspot {

// The values in force of the JVM's boolean -XX options.
class FlagTable {
 public:
  explicit FlagTable(const Vm& vm);

  // Nothing if this JVM has no such option.
  std::optional<bool> Find(std::string_view name) const;

 private:
  const ProcessMemory memory_;
  absl::flat_hash_map<std::string, uint64_t> addresses_;
};

}  // namespace everflame::hotspot

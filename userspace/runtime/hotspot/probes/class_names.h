#pragma once

#include <absl/container/flat_hash_map.h>

#include <memory>
#include <string>

#include "userspace/runtime/hotspot/layout/vm.h"

namespace everflame::hotspot {

// Names the classes of one JVM by the address of their Klass.
class ClassNames {
 public:
  // Null if it cannot be read. An unloaded class leaves its address to another, so a name is read
  // again in each `drain`; the last one stands only once the JVM has exited.
  std::shared_ptr<const std::string> Find(const Vm& vm, uint64_t klass, uint64_t drain);

 private:
  struct Entry {
    std::shared_ptr<const std::string> name;
    std::optional<uint64_t> drain;
  };

  absl::flat_hash_map<uint64_t, Entry> entries_;
};

}  // namespace everflame::hotspot

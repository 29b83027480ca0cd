#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "userspace/base/status.h"

namespace everflame {

// The kernel's functions at one moment. It is immutable, so threads can share it.
class KernelSymbols {
 public:
  static absl::StatusOr<KernelSymbols> Load(const std::string& path = "/proc/kallsyms");

  // Empty if the address lies in no known function.
  std::string_view Find(uint64_t address) const;

  size_t MemoryBytes() const { return symbols_.capacity() * sizeof(Symbol) + names_.capacity(); }

 private:
  struct Symbol {
    uint64_t address;
    uint32_t name_offset;
    uint32_t name_length;
  };

  void AddLine(std::string_view line);
  std::string_view NameOf(const Symbol& symbol) const {
    return std::string_view(names_).substr(symbol.name_offset, symbol.name_length);
  }

  std::vector<Symbol> symbols_;  // By address. Of aliases, the kernel's own choice comes first.
  std::string names_;
};

}  // namespace everflame

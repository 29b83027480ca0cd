#pragma once

#include <memory>

#include "userspace/runtime/hotspot/layout/vm_structs.h"

namespace everflame::hotspot {

// What every reader of one running JVM needs. Each reader works without the others.
struct Vm {
  static absl::StatusOr<std::unique_ptr<Vm>> Open(pid_t pid, std::shared_ptr<const ElfFile> libjvm,
                                                  uint64_t bias);

  // The address of each of these symbols of .symtab, or 0, in one pass. Some builds have no
  // .symtab.
  std::vector<uint64_t> FindLocalSymbols(std::initializer_list<std::string_view> names) const;

  // The text of one of HotSpot's interned Symbol objects, as UTF-8.
  std::optional<std::string> ReadSymbol(uint64_t symbol) const;

  ProcessMemory memory;
  std::shared_ptr<const ElfFile> libjvm;
  uint64_t bias = 0;
  VmStructs structs;
};

}  // namespace everflame::hotspot

#pragma once

#include <cstdint>
#include <vector>

#include "userspace/binary/elf/elf_file.h"

namespace everflame::hotspot {

enum class ProbeEvent : uint8_t {
  kSafepointBegin,
  kSafepointEnd,
  kOperationObject,  // The first argument is a VM_Operation.
  kOperationName,    // `argument` holds the address of an operation's name.
  kAllocation,       // The first argument is a Klass, and `argument` holds the bytes.
};

struct ProbePoint {
  ProbeEvent event = ProbeEvent::kSafepointBegin;
  uint8_t argument = 0;  // A register, by its DWARF number.
  uint64_t file_offset = 0;
};

// Where uprobes can watch one build of libjvm.so. Each list is complete or empty.
struct ProbePoints {
  std::vector<ProbePoint> pauses;
  std::vector<ProbePoint> allocations;  // These need .symtab.
  bool pauses_from_usdt = false;
  std::vector<uint64_t> collection_vtables;  // ELF addresses, as objects point to them.
};

// Gives only the starts of functions and the nops of USDT probes. Reads all of .symtab.
ProbePoints FindProbePoints(const ElfFile& libjvm);

}  // namespace everflame::hotspot

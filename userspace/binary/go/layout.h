#pragma once

#include <cstdint>
#include <optional>

#include "userspace/binary/elf/elf_file.h"

namespace everflame {

// Each is named after the first release that wrote it.
enum class GoFormat : uint8_t { kGo116, kGo118, kGo120 };

// Where the tables lie that Go's runtime keeps for its own tracebacks. Stripping leaves them.
struct GoLayout {
  GoFormat format = GoFormat::kGo120;
  uint64_t function_count = 0;
  uint8_t instruction_unit = 1;

  // File offsets.
  uint64_t names = 0;
  uint64_t unit_files = 0;
  uint64_t file_names = 0;
  uint64_t pc_values = 0;
  uint64_t functions = 0;

  // The ELF addresses that a function's entry and its inline tree count from.
  uint64_t text_base = 0;
  std::optional<uint64_t> function_data_base;
};

// Nothing unless the file holds Go code. Other files cost no read.
std::optional<GoLayout> FindGoLayout(const ElfFile& elf);

}  // namespace everflame

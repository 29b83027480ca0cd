#pragma once

#include <cstdint>
#include <optional>

#include "userspace/binary/elf/elf_file.h"
#include "userspace/binary/go/table.h"
#include "userspace/binary/unwind_rule.h"

namespace everflame {

// A rule from Go's table of frame sizes which, unlike frame pointers, also holds in prologues and
// in leaves without a frame. Nothing outside Go code.
std::optional<UnwindRule> MakeGoRule(const ElfFile& elf, const GoTable& table, uint64_t elf_pc,
                                     bool interrupted);

}  // namespace everflame

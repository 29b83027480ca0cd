#pragma once

#include <cstdint>
#include <optional>

#include "userspace/binary/cfi/records.h"
#include "userspace/binary/unwind_rule.h"

namespace everflame {

// Runs an entry's call frame instructions as far as `elf_address`. Nothing if they are malformed.
std::optional<UnwindRule> RunCfiProgram(const Fde& fde, uint64_t elf_address);

}  // namespace everflame

#pragma once

#include <cstdint>

#include "userspace/binary/elf/elf_file.h"
#include "userspace/binary/unwind_rule.h"

namespace everflame {

// The rule for an instruction that no table describes, as far as the machine code reveals it.
UnwindRule MakeRuleFromCode(const ElfFile& elf, uint64_t elf_pc, bool interrupted);

// Whether the address follows a call, or is a signal's or a fiber's trampoline.
bool CanReturnTo(const ElfFile& elf, uint64_t elf_address);

}  // namespace everflame

#pragma once

#include <cstdint>
#include <optional>

#include "userspace/binary/arch/x86_64/code_window.h"
#include "userspace/binary/cfi/fde_index.h"
#include "userspace/binary/elf/elf_file.h"
#include "userspace/binary/unwind_rule.h"

// Code that starts fibers, or moves a thread to another frame or stack. Its unwind data is missing
// or wrong, so it is recognised by its instructions, which stripping leaves.
namespace everflame {

// Whether a fiber's first function returns to this very address.
bool IsFiberTrampoline(const CodeWindow& code);

// The rule for the code that a fiber's first function returns to, if that is what lies here.
std::optional<UnwindRule> MatchFiberTrampoline(const ElfFile& elf, uint64_t elf_pc,
                                               bool interrupted);

// Whether the frame's registers or return address may already be those of the place that it is
// about to jump to, as in longjmp, swapcontext and the end of a throw. `rule` is what the unwind
// data says here. It and `fdes` may be null.
bool IsSwitchingStacks(const ElfFile& elf, const FdeIndex* fdes, const UnwindRule* rule,
                       uint64_t elf_pc, bool interrupted);

// What is left of the rule at a call that such a frame makes. Only the end of a throw makes any.
UnwindRule RuleForInstallingHandler(UnwindRule rule, uint64_t function_start);

}  // namespace everflame

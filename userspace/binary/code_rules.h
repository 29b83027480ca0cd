#pragma once

#include <cstdint>
#include <optional>

#include "userspace/binary/elf/elf_file.h"
#include "userspace/binary/unwind_rule.h"

// Unwind rules that take knowledge of machine code. Each architecture implements these.
namespace everflame {

class FdeIndex;
class GoTable;

// The rule for an instruction that no table describes, as far as the machine code reveals it.
UnwindRule MakeRuleFromCode(const ElfFile& elf, uint64_t elf_pc, bool interrupted);

// Whether the address follows a call, or is a signal's or a fiber's trampoline.
bool CanReturnTo(const ElfFile& elf, uint64_t elf_address);

// A rule from Go's table of frame sizes which, unlike frame pointers, also holds in prologues and
// in leaves without a frame. Nothing outside Go code.
std::optional<UnwindRule> MakeGoRule(const ElfFile& elf, const GoTable& table, uint64_t elf_pc,
                                     bool interrupted);

// The rest is for code that starts fibers, or moves a thread to another frame or stack. Its unwind
// data is missing or wrong, so it is recognised by its instructions, which stripping leaves.

// The rule for the code that a fiber's first function returns to, if that is what lies here.
std::optional<UnwindRule> MatchFiberTrampoline(const ElfFile& elf, uint64_t elf_pc,
                                               bool interrupted);

// Whether the frame's registers or return address may already be those of the place that it is
// about to jump to, as in longjmp, swapcontext and the end of a throw. `rule` is what the unwind
// data says here. It and `fdes` may be null.
bool IsSwitchingStacks(const ElfFile& elf, const FdeIndex* fdes, const UnwindRule* rule,
                       uint64_t elf_pc, bool interrupted);

// What is left of the rule at a call that such a frame makes. Only the end of a throw makes any.
UnwindRule RuleForInstallingHandler(UnwindRule rule);

}  // namespace everflame

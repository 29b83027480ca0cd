#include <algorithm>
#include <initializer_list>
#include <string_view>

#include "userspace/binary/arch/x86_64/code_window.h"
#include "userspace/binary/arch/x86_64/frame_rule.h"
#include "userspace/binary/code_rules.h"
#include "userspace/binary/go/table.h"

namespace everflame {
namespace {

constexpr int32_t kMaxGoFrameBytes = 1 << 30;

bool IsRuntimeFunction(std::string_view function, std::initializer_list<std::string_view> names) {
  constexpr std::string_view kPackage = "runtime.";
  return function.starts_with(kPackage) &&
         std::ranges::find(names, function.substr(kPackage.size())) != names.end();
}

// mcall abandons the goroutine: what it calls runs on behalf of the scheduler.
bool IsGoRoot(std::string_view function) {
  return IsRuntimeFunction(function, {"goexit", "mstart", "rt0_go", "mcall"}) ||
         function == "_rt0_amd64" || function == "_rt0_amd64_linux";
}

// Go 1.16 has no flag for these.
bool SwitchesGoStack(const GoTable::FrameInfo& frame) {
  return frame.writes_stack_pointer ||
         IsRuntimeFunction(frame.function,
                           {"systemstack", "asmcgocall", "cgocallback", "nanotime1", "walltime1"});
}

// mov %rbp, n(%rsp)
bool IsSavingFramePointer(const CodeWindow& code) {
  return code.Has(0, "\x48\x89\x6c\x24") || code.Has(0, "\x48\x89\xac\x24");
}

// In a prologue or an epilogue, rbp is still or again the caller's.
bool IsAtEdgeOfGoFrame(const CodeWindow& code) {
  return IsSavingFramePointer(code) || code.Has(0, "\x48\x89\xe5") ||  // mov %rsp, %rbp
         code.Has(0, "\x48\x8d\x6c\x24") || code.Has(0, "\x48\x8d\x2c\x24") ||
         code.Has(0, "\x48\x8d\xac\x24") ||                             // lea n(%rsp), %rbp
         code.Has(0, "\x48\x83\xc4") || code.Has(0, "\x48\x81\xc4") ||  // add $n, %rsp
         code.Has(0, "\xc3");                                           // ret
}

// gogo loads a goroutine's stack pointer after a few instructions: mov (%rbx), %rsp
bool HasResumedGoroutine(const GoTable::FrameInfo& frame, const CodeWindow& code) {
  if (frame.function != "gogo") return false;
  for (int offset = 0; offset < CodeWindow::kReach; ++offset) {
    if (code.Has(offset, "\x48\x8b\x23")) return false;
  }
  return true;
}

UnwindRule::Kind GoRuleKind(const GoTable::FrameInfo& frame, const CodeWindow& code,
                            bool interrupted) {
  using Kind = UnwindRule::Kind;
  if (IsGoRoot(frame.function)) return Kind::kRoot;
  if (IsRuntimeFunction(frame.function, {"morestack"})) return Kind::kGrowsGoStack;
  if (IsRuntimeFunction(frame.function, {"goschedImpl", "preemptPark"})) {
    return Kind::kYieldsGoroutine;
  }
  if (HasResumedGoroutine(frame, code)) return Kind::kBetweenStacks;
  // In the parent, clone is a leaf.
  if (frame.function == "runtime.clone") return interrupted ? Kind::kInferred : Kind::kRoot;
  if (!SwitchesGoStack(frame) || (interrupted && IsAtEdgeOfGoFrame(code))) return Kind::kExact;
  if (frame.function == "runtime.cgocallback") return Kind::kSwitchedCallback;
  return frame.size == 0 ? Kind::kSwitchedWithoutFrame : Kind::kSwitchedWithFrame;
}

}  // namespace

std::optional<UnwindRule> MakeGoRule(const ElfFile& elf, const GoTable& table, uint64_t elf_pc,
                                     bool interrupted) {
  const CodeWindow code(elf, elf_pc);
  if (auto rule = MatchSignalTrampoline(code, interrupted)) return rule;
  const auto frame = table.FindFrame(interrupted ? elf_pc : elf_pc - 1);
  if (!frame || frame->size > kMaxGoFrameBytes) return std::nullopt;

  UnwindRule rule =
      RuleForFrame(GoRuleKind(*frame, code, interrupted), kSpRegister, frame->size + 8);
  if (frame->size > 0 && !(interrupted && IsSavingFramePointer(code))) {
    rule.AddSaved(kFpRegister, -16);
  }
  rule.lost_registers = kPreservedRegisters;
  rule.position_offset = interrupted ? 0 : -1;
  rule.starts_thread =
      interrupted && frame->function == "runtime.clone" && code.FollowsSystemCall();
  // A signal handler makes it look as if the interrupted instruction had called these.
  rule.interrupts_caller =
      IsRuntimeFunction(frame->function, {"asyncPreempt", "sigpanic", "sigpanic0"});
  if (rule.kind == UnwindRule::Kind::kSwitchedWithoutFrame) {
    rule.function_start = frame->function_start;
  }
  return rule;
}

}  // namespace everflame

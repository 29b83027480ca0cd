#pragma once

#include "userspace/frames/registers.h"
#include "userspace/runtime/hotspot/frames/stack_layout.h"
#include "userspace/runtime/hotspot/layout/vm.h"

namespace everflame::hotspot {

// The slots of an interpreted frame, as distances below rbp.
constexpr uint64_t kSenderSpSlot = 8;
constexpr uint64_t kMethodSlot = 24;
constexpr uint64_t kBytecodeSlots[] = {64, 56};  // JDK 9 added a slot before it.

// The stretches of the interpreter in which rbp is not yet, or no longer, the method's own.
class InterpreterMap {
 public:
  struct Stretch {
    enum class Kind : uint8_t {
      kEntering,  // The method is in rbx, and the caller's stack pointer in r13.
      kLeaving,
    };

    uint64_t begin = 0;
    uint64_t end = 0;
    Kind kind = Kind::kEntering;
    // Where the return address is: a register, or else this far above the stack pointer. On entry
    // it moves between [sp] and rax, and the caller must try both.
    std::optional<Register> return_register;
    uint8_t return_offset = 0;
    Register caller_sp = kR13;
  };

  // Call this once the interpreter has run, and so is complete.
  static InterpreterMap Read(const Vm& vm, const StackLayout& layout);

  void AddMethodEntry(uint64_t address, Bytes code);
  void AddReturns(uint64_t address, Bytes code);

  const Stretch* Find(uint64_t pc) const;

 private:
  void Add(const Stretch& stretch);

  std::vector<Stretch> stretches_;  // By address.
};

}  // namespace everflame::hotspot

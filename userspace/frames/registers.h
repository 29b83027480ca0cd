#pragma once

#include <array>
#include <cstdint>
#include <optional>

#include "userspace/base/arch/machine.h"

namespace everflame {

// The registers of one frame, by DWARF's numbers. A caller's are often only partly known.
class Registers {
 public:
  std::optional<uint64_t> Get(unsigned number) const {
    if (number >= kRegisterCount || (known_ >> number & 1) == 0) return std::nullopt;
    return values_[number];
  }
  void Set(unsigned number, uint64_t value) {
    values_[number] = value;
    known_ |= RegisterMask{1} << number;
  }
  void Forget(unsigned number) { ForgetEach(RegisterMask{1} << number); }
  void ForgetEach(RegisterMask registers) { known_ &= ~registers; }
  void ForgetAll() { known_ = 0; }

  // A walk ends where either is unknown.
  bool HasPcAndSp() const { return Get(kPcRegister) && Get(kSpRegister); }
  uint64_t pc() const { return values_[kPcRegister]; }
  uint64_t sp() const { return values_[kSpRegister]; }
  // Zero if it is unknown.
  uint64_t fp() const { return Get(kFpRegister).value_or(0); }

  // Of a thread that is in a system call. `index` is 0 to 5.
  uint64_t SyscallArgument(int index) const { return values_[kSyscallArgumentRegisters[index]]; }
  // Of a thread at a function's first instruction. `index` is 0 to 5.
  uint64_t FunctionArgument(int index) const { return values_[kFunctionArgumentRegisters[index]]; }

 private:
  std::array<uint64_t, kRegisterCount> values_{};
  RegisterMask known_ = 0;
};

}  // namespace everflame

#pragma once

#include <array>
#include <cstdint>
#include <optional>

namespace everflame {

// DWARF's numbers for the registers of x86-64.
enum Register : uint8_t {
  kRax,
  kRdx,
  kRcx,
  kRbx,
  kRsi,
  kRdi,
  kRbp,
  kRsp,
  kR8,
  kR9,
  kR10,
  kR11,
  kR12,
  kR13,
  kR14,
  kR15,
  kRip,
  kRegisterCount,
};

// The registers of one frame. A caller's are often only partly known.
class Registers {
 public:
  std::optional<uint64_t> Get(unsigned number) const {
    if (number >= kRegisterCount || (known_ >> number & 1) == 0) return std::nullopt;
    return values_[number];
  }
  void Set(unsigned number, uint64_t value) {
    values_[number] = value;
    known_ |= 1U << number;
  }
  void Forget(unsigned number) { known_ &= ~(1U << number); }
  void ForgetAll() { known_ = 0; }

  // A walk ends where either of these is unknown.
  uint64_t pc() const { return values_[kRip]; }
  uint64_t sp() const { return values_[kRsp]; }

 private:
  std::array<uint64_t, kRegisterCount> values_{};
  uint32_t known_ = 0;
};

}  // namespace everflame

#pragma once

#include <elf.h>

#include <array>
#include <cstdint>

// What neutral code needs to know of x86-64 and its calling convention.
namespace everflame {

inline constexpr uint16_t kElfMachine = EM_X86_64;

// DWARF's numbers. Only code in arch folders may use these names, except for the count.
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

using RegisterMask = uint32_t;  // A bit for each register.

inline constexpr uint8_t kPcRegister = kRip;
inline constexpr uint8_t kSpRegister = kRsp;
inline constexpr uint8_t kFpRegister = kRbp;
// The column of the unwind tables that holds the return address.
inline constexpr uint8_t kReturnAddressRegister = kRip;

inline constexpr std::array<uint8_t, 6> kSyscallArgumentRegisters = {kRdi, kRsi, kRdx,
                                                                     kR10, kR8,  kR9};
inline constexpr std::array<uint8_t, 6> kFunctionArgumentRegisters = {kRdi, kRsi, kRdx,
                                                                      kRcx, kR8,  kR9};

// What uprobes and debuggers put into running code.
inline constexpr std::array<uint8_t, 1> kBreakpointInstruction = {0xcc};

}  // namespace everflame

#pragma once

#include <elf.h>

#include <cstdint>

namespace everflame {

inline constexpr uint16_t kUnwindMachine = EM_X86_64;

// DWARF's numbers for the registers that unwind rules single out.
inline constexpr uint8_t kDwarfFramePointer = 6;
inline constexpr uint8_t kDwarfStackPointer = 7;
inline constexpr uint8_t kDwarfReturnAddress = 16;
inline constexpr uint8_t kDwarfRegisterCount = 17;

// rbx and r12 to r15, as a mask: what a call preserves besides the two pointers.
inline constexpr uint32_t kDwarfPreservedRegisters = 1U << 3 | 0xfU << 12;

}  // namespace everflame

#pragma once

#include <gnu/lib-names.h>

#include <random>

#include "userspace/binary/elf/elf_file.h"

namespace everflame {

inline constexpr const char* kLibc = LIBRARY_DIRECTORY "/" LIBC_SO;
inline constexpr const char* kLibstdcxx = LIBRARY_DIRECTORY "/libstdc++.so.6";
inline constexpr const char* kLoader = LIBRARY_DIRECTORY "/" LD_SO;

inline uint64_t RandomTextAddress(const ElfFile& elf, std::mt19937_64& random) {
  const Elf64_Shdr& text = elf.FindSection(".text")->header;
  return text.sh_addr + random() % text.sh_size;
}

}  // namespace everflame

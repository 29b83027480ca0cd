#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "userspace/binary/elf/elf_file.h"
#include "userspace/binary/elf/symbol_table.h"

namespace everflame {

// For each address in a PLT stub, the symbol that the stub jumps to; empty for other addresses.
// `tables` name the functions that the file itself selects at load time, such as libc's strlen.
std::vector<std::string> FindPltTargets(const std::shared_ptr<const ElfFile>& file,
                                        std::span<const SymbolTable> tables,
                                        std::span<const uint64_t> elf_addresses);

}  // namespace everflame

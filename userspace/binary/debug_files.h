#pragma once

#include <memory>
#include <string>

#include "userspace/base/files.h"
#include "userspace/binary/elf_file.h"

// Finds the files that hold what was stripped from another. Each function gives null if there is
// none. Paths are tried inside `root`, which may be null, and then in the profiler's own
// /usr/lib/debug.
namespace everflame {

// By build ID, then by .gnu_debuglink. `path` is where the process sees `elf`.
std::shared_ptr<const ElfFile> FindDebugFile(const ElfFile& elf, const std::string& path,
                                             const RootDirectory* root);

// The file into which dwz moved the DWARF that `elf` shares with others.
std::shared_ptr<const ElfFile> FindSupplementaryFile(const ElfFile& elf, const RootDirectory* root);

// The compressed symbol table that Fedora and its relatives leave in .gnu_debugdata.
std::shared_ptr<const ElfFile> OpenMiniDebugInfo(const ElfFile& elf);

}  // namespace everflame

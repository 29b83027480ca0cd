#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "userspace/base/files.h"
#include "userspace/binary/elf/elf_file.h"

// Finds the files that hold what was stripped from another. Each function gives null if there is
// none. A file that has candidates gets one of those. For any other, paths are tried inside `root`,
// which may be null, and then in the profiler's own /usr/lib/debug.
namespace everflame {

constexpr std::string_view kDebugDirectory = "/usr/lib/debug";

// Where to look, for those who gather candidates.
struct DebugSearch {
  std::vector<std::string> paths;
  // By its headers alone. It refers to the ElfFile that is being searched for.
  std::function<bool(const ElfFile&)> may_match;
};
DebugSearch SearchForDebugFile(const ElfFile& elf, const std::string& path);
DebugSearch SearchForSupplementaryFile(const ElfFile& elf);
// The target chooses the paths, so in the profiler's own root only these may be tried.
bool IsInDebugDirectory(std::string_view path);

// Whether it was built with -gsplit-dwarf, as far as its sections and its first unit tell.
bool HasSplitDwarf(const ElfFile& elf);

// By build ID, then by .gnu_debuglink. `path` is where the process sees `elf`.
std::shared_ptr<const ElfFile> FindDebugFile(const ElfFile& elf, const std::string& path,
                                             const RootDirectory* root);

// The file into which dwz moved the DWARF that `elf` shares with others.
std::shared_ptr<const ElfFile> FindSupplementaryFile(const ElfFile& elf, const RootDirectory* root);

// The compressed symbol table that Fedora and its relatives leave in .gnu_debugdata.
std::shared_ptr<const ElfFile> OpenMiniDebugInfo(const ElfFile& elf);

}  // namespace everflame

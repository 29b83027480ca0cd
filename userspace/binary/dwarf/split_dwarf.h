#pragma once

#include <memory>
#include <optional>
#include <string>

#include "userspace/base/files.h"
#include "userspace/binary/dwarf/unit.h"

namespace everflame {

// Finds the units that -gsplit-dwarf has left in .dwo files, or that dwp has packed into one file.
// It lasts for one pass, so that none of these files stays open.
class SplitDwarf {
 public:
  // `path` is where the process sees the linked file. Nothing outside `root` is opened, and nothing
  // at all if that is null.
  SplitDwarf(std::string path, const RootDirectory* root, DwarfBudget& budget)
      : path_(std::move(path)), root_(root), budget_(budget) {}

  // Null unless a unit with the skeleton's ID is found. Valid until the next call.
  std::unique_ptr<DwarfUnit> Find(const DwarfUnit& skeleton);

 private:
  struct File {
    File(std::shared_ptr<const ElfFile> opened, DwarfBudget& budget);

    std::shared_ptr<const ElfFile> elf;
    DwarfFile dwarf;
    DwarfSection index;  // Only a package has one.
  };

  std::unique_ptr<File> Open(const std::string& path);
  std::unique_ptr<DwarfUnit> FindInPackage(const DwarfUnit& skeleton);
  std::unique_ptr<DwarfUnit> FindInObject(const std::string& path, const DwarfUnit& skeleton);

  std::string path_;
  const RootDirectory* root_;
  DwarfBudget& budget_;
  std::optional<std::unique_ptr<File>> package_;  // Looked for on first use.
  std::unique_ptr<File> object_;
};

}  // namespace everflame

#pragma once

#include <memory>
#include <string>
#include <utility>

#include "userspace/base/files.h"
#include "userspace/binary/elf/elf_file.h"
#include "userspace/frames/code.h"

namespace everflame {

// A file that a process has mapped as code.
struct FileCode final : Code {
  FileCode(std::string file_path, std::shared_ptr<const ElfFile> elf_file,
           std::shared_ptr<const RootDirectory> root_directory)
      : Code(Kind::kFile),
        path(std::move(file_path)),
        elf(std::move(elf_file)),
        root(std::move(root_directory)) {}
  // The same file at another path.
  FileCode(std::string file_path, std::shared_ptr<const FileCode> same_file)
      : Code(Kind::kFile),
        path(std::move(file_path)),
        elf(same_file->elf),
        root(same_file->root),
        original(std::move(same_file)) {}

  // The object under which the file's names are cached.
  const FileCode& named_as() const { return original ? *original : *this; }

  const std::string path;
  // Null if the file is unreadable or not ELF. Positions are then file offsets.
  const std::shared_ptr<const ElfFile> elf;
  const std::shared_ptr<const RootDirectory> root;  // Null unless it may have .dwo files.
  const std::shared_ptr<const FileCode> original;
};

}  // namespace everflame

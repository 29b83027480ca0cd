#pragma once

#include <memory>
#include <string>
#include <utility>

#include "userspace/base/files.h"
#include "userspace/binary/elf_file.h"
#include "userspace/process/code.h"

namespace everflame {

// A file that a process has mapped as code.
struct FileCode final : Code {
  FileCode(std::string file_path, std::shared_ptr<const ElfFile> elf_file,
           std::shared_ptr<const RootDirectory> root_directory)
      : Code(Kind::kFile),
        path(std::move(file_path)),
        elf(std::move(elf_file)),
        root(std::move(root_directory)) {}

  const std::string path;
  // Null if the file is unreadable or not ELF. Positions are then file offsets.
  const std::shared_ptr<const ElfFile> elf;
  const std::shared_ptr<const RootDirectory> root;
};

}  // namespace everflame

#pragma once

#include <string>

#include "userspace/process/mapped_file.h"

namespace everflame {

// Stands for one version of one inode, through whichever mount it is seen. It is made of what the
// kernel vouches for, so that no container can give a file of its own the key of another's.
// `mapping` is the file's, and may be null.
absl::StatusOr<std::string> InodeKeyOf(const LocatedFile& file, const Mapping* mapping);

}  // namespace everflame

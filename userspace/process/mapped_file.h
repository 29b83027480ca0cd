#pragma once

#include "userspace/base/files.h"
#include "userspace/process/mapping.h"

namespace everflame {

// Opens the very file that is mapped, even if it was deleted or the process has exited, and never
// another that has taken its path. `root` is the process's, and may be null.
absl::StatusOr<Descriptor> OpenMappedFile(pid_t thread, const Mapping& mapping,
                                          const RootDirectory* root);

}  // namespace everflame

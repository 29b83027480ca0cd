#pragma once

#include <sys/types.h>

#include <cstdint>
#include <span>
#include <string>

#include "userspace/base/descriptor.h"

// Links of the kind uprobe_multi, which libbpf 1.1 does not know. One holds many probes, goes as
// quickly as a single probe, and needs no CAP_SYS_ADMIN.
namespace everflame {

constexpr int kUprobeLinkAttachType = 48;  // A program must be loaded with it.

// Whether the kernel has them, and fires them in every thread of a process.
bool HasUprobeLinks();

// Empty, with errno set, on failure. The process's main thread must be alive.
Descriptor CreateUprobeLink(int program_fd, pid_t pid, const std::string& path,
                            std::span<const uint64_t> file_offsets,
                            std::span<const uint64_t> cookies);

}  // namespace everflame

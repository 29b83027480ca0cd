#pragma once

#include <sys/types.h>

#include "userspace/base/status.h"

namespace everflame {

// The user who owns the other end of a TCP connection, as the kernel knows it. Fails if that end is
// closed, or is not in this network namespace.
absl::StatusOr<uid_t> UserOfClient(int connection);

}  // namespace everflame

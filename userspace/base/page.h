#pragma once

#include <unistd.h>

#include <cstddef>

namespace everflame {

// On some architectures the kernel's configuration chooses it.
inline size_t PageBytes() { return static_cast<size_t>(getpagesize()); }

}  // namespace everflame

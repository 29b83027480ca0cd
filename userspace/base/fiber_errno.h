#pragma once

#include <cerrno>

// The C library lets a compiler look up errno's address once for a whole function. A Fiber can come
// back from a call on another thread, so the address must be looked up at each use. The build
// includes this in every file that can run on one.
namespace everflame {
inline int* (*const volatile kFindErrno)() = __errno_location;
}  // namespace everflame

#undef errno
#define errno (*::everflame::kFindErrno())

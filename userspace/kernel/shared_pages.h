#pragma once

#include <sys/mman.h>

#include <cstdint>
#include <memory>

#include "userspace/base/page.h"

namespace everflame {

struct Unmapper {
  size_t bytes = 0;
  void operator()(uint8_t* pages) const { munmap(pages, bytes); }
};
using SharedPages = std::unique_ptr<uint8_t, Unmapper>;

// Maps a buffer that the kernel writes to. Null, with errno set, on failure.
inline SharedPages MapSharedPages(int fd, size_t offset, size_t bytes, int protection) {
  void* pages = mmap(nullptr, bytes, protection, MAP_SHARED, fd, static_cast<off_t>(offset));
  return {pages == MAP_FAILED ? nullptr : static_cast<uint8_t*>(pages), Unmapper{bytes}};
}

}  // namespace everflame

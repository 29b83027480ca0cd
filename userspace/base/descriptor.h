#pragma once

#include <unistd.h>

#include <memory>
#include <utility>

namespace everflame {

void GuardedClose(int fd);  // See guarded_call.h.

// Owns one file descriptor.
class Descriptor {
 public:
  Descriptor() = default;
  explicit Descriptor(int fd) : fd_(fd) {}
  Descriptor(Descriptor&& other) noexcept : fd_(std::exchange(other.fd_, -1)) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(fd_, other.fd_);
    return *this;
  }
  ~Descriptor() {
    if (fd_ >= 0) GuardedClose(fd_);
  }

  int get() const { return fd_; }
  explicit operator bool() const { return fd_ >= 0; }

 private:
  int fd_ = -1;
};

// One that stays open for as long as any thread is using it.
using SharedDescriptor = std::shared_ptr<const Descriptor>;

}  // namespace everflame

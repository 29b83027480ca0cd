#pragma once

#include <memory>

#include "userspace/profile/profile.h"

namespace everflame {

// Receives the profile of each window as it closes.
class Sink {
 public:
  virtual ~Sink() = default;

  // Must not wait for the network or the disk: the next window's samples are queuing.
  virtual void Consume(std::shared_ptr<const Profile> window) = 0;
};

}  // namespace everflame

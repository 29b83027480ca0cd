#pragma once

#include <csignal>
#include <cstdint>
#include <optional>

#include "userspace/base/descriptor.h"

namespace everflame {

// Readies this process for sampling: no core dumps, since its memory holds other programs'
// stacks, and as many descriptors as it may have.
void PrepareForSampling();

// Ends this process with a failure after that time, whatever its threads are waiting for.
void ExitWithin(int64_t timeout_ns);

// Turns the signals that ask us to stop into something to poll for. Create it before any thread.
class StopSignals {
 public:
  struct Signal {
    bool from_terminal = false;  // Then the whole foreground job got it, not just we.
  };

  StopSignals();

  int fd() const { return signals_.get(); }
  // Waits for a signal.
  Signal Take();

 private:
  Descriptor signals_;
};

}  // namespace everflame

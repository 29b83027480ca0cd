#pragma once

#include <absl/random/random.h>

#include <algorithm>
#include <cstdint>

namespace everflame {

// Pauses between attempts that double up to a limit. Each is up to half shorter, at random, so that
// the agents of a fleet do not all come back at once.
class Backoff {
 public:
  Backoff(int64_t first_ns, int64_t longest_ns) : first_ns_(first_ns), longest_ns_(longest_ns) {}

  int64_t NextPauseNs() {
    pause_ns_ = pauses_++ == 0 ? first_ns_ : std::min(2 * pause_ns_, longest_ns_);
    return absl::Uniform(random_, pause_ns_ / 2, pause_ns_);
  }
  void Reset() { pauses_ = 0; }

  // Since the last reset.
  int64_t pauses() const { return pauses_; }

 private:
  int64_t first_ns_;
  int64_t longest_ns_;
  int64_t pause_ns_ = 0;
  int64_t pauses_ = 0;
  absl::InsecureBitGen random_;
};

}  // namespace everflame

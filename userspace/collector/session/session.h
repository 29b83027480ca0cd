#pragma once

#include <functional>
#include <memory>

#include "userspace/base/status.h"
#include "userspace/collector/session/session_options.h"
#include "userspace/profile/profile_batch.h"
#include "userspace/telemetry/session_stats.h"

namespace everflame {

// Profiles a target until it is stopped. One thread drains the kernel and unwinds, and never
// waits for the other, which symbolizes frames and delivers profiles.
class Session {
 public:
  using Deliver = std::function<void(const ProfileBatch&)>;

  // The target is being sampled when this returns. `deliver` runs on the symbolizing thread.
  static absl::StatusOr<std::unique_ptr<Session>> Start(const SessionOptions& options,
                                                        Deliver deliver);
  virtual ~Session() = default;

  // Ends the current batch soon. Returns the number by which to recognise that batch.
  virtual uint64_t RequestCut() = 0;
  virtual SessionStats stats() const = 0;
  // The target that gives another session the same processes, for as long as this one exists.
  virtual Target SameTarget() const = 0;

  // Returns once the last batch has been delivered.
  virtual void Stop() = 0;
};

}  // namespace everflame

#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "userspace/profile/profile.h"

// The one rule for what is idle: a wait for work, which delays nothing. Every other wait matters.
namespace everflame {

// Gives each wait that lacks it the label `idle`, "true" or "false". A wait without a stack is
// decided by its state and its system call. No sample is added, removed or moved.
void MarkIdle(Profile& profile);

// What a stack is in the middle of, as far as the frameworks that are known here tell.
enum class Errand : uint8_t {
  kUnknown,
  kFetchingWork,  // Taking the next item of a queue, or the next connection.
  kLoop,          // An event loop or a timer. What it calls may still wait for a response.
  kTask,          // Of a pool. It may be a loop that takes items from a queue.
  kJob,           // Work that somebody waits for, such as a Spark task or a request.
};

// Reads a function once, however many stacks it is in.
class ErrandReader {
 public:
  explicit ErrandReader(const Profile& profile)
      : profile_(profile), by_function_(profile.functions.size()) {}

  Errand Read(const Profile::Stack& stack);

 private:
  const Profile& profile_;
  std::vector<std::optional<Errand>> by_function_;
};

}  // namespace everflame

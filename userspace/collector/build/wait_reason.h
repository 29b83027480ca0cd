#pragma once

#include <span>
#include <string_view>

#include "userspace/collector/record/raw_batch.h"

namespace everflame {

struct WaitEvidence {
  std::string_view syscall;  // Empty outside one.
  WaitHint hint = WaitHint::kNone;
  std::span<const std::string_view> kernel_functions;  // Leaf first.
  std::span<const std::string_view> user_functions;    // Leaf first; the innermost few will do.
  RuntimeTypes runtimes;
};

// The `state` of a blocked thread.
std::string_view WaitReason(const WaitEvidence& evidence);

}  // namespace everflame

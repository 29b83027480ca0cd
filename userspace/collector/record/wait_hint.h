#pragma once

#include "bpf/abi/record.h"
#include "userspace/collector/record/raw_profile.h"

namespace everflame {

WaitHint HintOfWait(const record& record);

// Whether the arguments are those of Rust's locks. Its condition variables can have the same.
bool MayBeRustLock(const record& record);

}  // namespace everflame

#pragma once

#include "userspace/collector/record/raw_batch.h"

namespace everflame {

WaitHint HintOfWait(const Record& record);
// As a server does while it waits for the next request.
bool ReadsAcceptedSocket(const Record& record);

// Whether the arguments are those of Rust's locks. Its condition variables can have the same.
bool MayBeRustLock(const Record& record);

}  // namespace everflame

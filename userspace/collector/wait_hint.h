#pragma once

#include "bpf/abi/record.h"
#include "userspace/collector/raw_profile.h"

namespace everflame {

WaitHint HintOfWait(const record& record);

}  // namespace everflame

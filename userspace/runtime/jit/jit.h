#pragma once

#include "userspace/runtime/runtime_type.h"

namespace everflame {

// Any runtime that generates code, and may list its names in a perf map.
const RuntimeType& JitRuntime();

}  // namespace everflame

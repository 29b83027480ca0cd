#pragma once

#include "userspace/runtime/runtime_type.h"

namespace everflame {

// Go. Its programs carry their own tables, so the native walker unwinds and names their frames.
const RuntimeType& GoRuntime();

}  // namespace everflame

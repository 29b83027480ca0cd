#pragma once

#include "userspace/runtime/runtime_type.h"

namespace everflame {

// Where a process has several, the first that has an answer gives it.
RuntimeTypes BuiltinRuntimes();

}  // namespace everflame

#pragma once

#include "userspace/runtime/runtime_type.h"

namespace everflame {

// OpenJDK's JVM, read from outside through the tables in which it describes its own layout.
const RuntimeType& HotSpotRuntime();

}  // namespace everflame

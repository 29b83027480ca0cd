#pragma once

#include "userspace/runtime/runtime_type.h"

namespace everflame::hotspot {

// Says what can be seen of the process's JVM, if it has one.
void CheckJvm(Checkup& checkup);

}  // namespace everflame::hotspot

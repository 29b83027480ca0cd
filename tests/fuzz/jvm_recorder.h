#pragma once

#include "tests/fuzz/target.h"

namespace everflame::fuzz {

// One of each for every JDK, from a run of programs/Subject.java.
struct JvmSnapshots {
  Inputs stacks;
  Inputs threads;
};

// The first call runs the JVMs.
const JvmSnapshots& RecordJvms();

}  // namespace everflame::fuzz

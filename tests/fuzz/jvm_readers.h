#pragma once

#include "tests/fuzz/snapshot.h"
#include "userspace/runtime/hotspot/layout/vm.h"

// All that the agent does with a JVM's memory. The same calls record a snapshot and replay it.
namespace everflame::fuzz {

// Null if the layout tables are refused. `symbols` stand for libjvm.so.
std::unique_ptr<hotspot::Vm> OpenVm(const std::vector<Record>& symbols);

// Each returns whether it found what programs/Subject.java is known to have.
bool ReadJavaStacks(const hotspot::Vm& vm, const std::vector<Sample>& samples);
bool ReadJavaThreads(const hotspot::Vm& vm);

// `start_variable` is the address of the pointer to the block.
bool ReadPerfCounters(uint64_t start_variable);

}  // namespace everflame::fuzz

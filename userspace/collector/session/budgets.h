#pragma once

#include "userspace/collector/build/profile_assembler.h"
#include "userspace/collector/record/recorder.h"
#include "userspace/collector/session/session_options.h"

namespace everflame {

// Waking up costs more than a sample does, but a runtime that has exited can no longer be asked
// about its last samples, and generated code is soon replaced.
struct DrainIntervals {
  int64_t short_lived_ns =
      0;  // While new processes, young JVMs or other generated code are sampled.
  int64_t java_ns = 0;
  int64_t idle_ns = 0;
};

// How a session divides memory, descriptors and samples among its parts.
struct Budgets {
  KernelOptions kernel;
  RecorderOptions recorder;
  ProfileOptions profile;
  SamplingRates rates;
  double wait_stacks_per_second = 0;
  DrainIntervals drain;
  bool anticipates_jvm_exits = false;
  bool measure_bpf_cost = false;
  size_t max_pending_bytes = 0;  // Unnamed samples; reaching it ends a period early.
  size_t max_queued_bytes = 0;   // Periods that wait to be named.
};

// `cpus` is the number that are sampled.
Budgets PlanBudgets(const SessionOptions& options, size_t cpus, size_t max_descriptors);
// The ring and the CPUs' buffers, which a session takes as it starts.
size_t BufferBytes(const SessionOptions& options, size_t cpus);

}  // namespace everflame

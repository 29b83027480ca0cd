#pragma once

#include "userspace/collector/build/profile_assembler.h"
#include "userspace/collector/record/recorder.h"
#include "userspace/collector/session/session_options.h"

namespace everflame {

// Waking up costs more than a sample does, but a runtime that has exited can no longer be asked
// about its last samples, and generated code is soon replaced.
struct DrainIntervals {
  int64_t short_lived_ns = 0;  // These two go with the members of Urgency.
  int64_t live_process_ns = 0;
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
  bool anticipates_exits = false;
  bool measure_bpf_cost = false;
  size_t max_pending_bytes = 0;  // Raw samples; reaching it ends a batch early.
  size_t max_queued_bytes = 0;   // Batches that wait to be symbolized.
};

// `cpus` is the number that are sampled.
Budgets PlanBudgets(const SessionOptions& options, size_t cpus, size_t max_descriptors);
// The ring and the CPUs' buffers, which a session takes as it starts.
size_t BufferBytes(const SessionOptions& options, size_t cpus);

}  // namespace everflame

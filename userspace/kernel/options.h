#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

#include "bpf/abi/settings.h"

namespace everflame {

// The smallest holds an event with the longest path.
constexpr size_t kSmallestMappingBufferBytes = 8 << 10;
constexpr size_t kLargestMappingBufferBytes = 128 << 10;

struct Target {
  target_kind kind = TARGET_NAMESPACE;
  std::vector<pid_t> pids;  // For TARGET_PIDS and TARGET_COMMAND.
  std::string cgroup;
  int shared_threads_fd = -1;  // For TARGET_SHARED. It need be open only while programs are loaded.
  bool with_children = false;  // For TARGET_PIDS: those that exist already, besides later ones.
};

struct KernelOptions {
  Target target;
  bool sample_cpu = true;
  bool track_waits = true;
  bool probe_pauses = false;
  int allocations_per_second = 0;  // The cap on samples from all processes; 0 for none.
  bool selects_processes = false;
  bool children_inherit_exclusion = false;
  bool reports_cgroups = false;
  int frequency_hz = 99;
  std::vector<int> cpus;        // Sorted. Empty for all but the isolated ones.
  size_t ring_bytes = 8 << 20;  // A power of two.
  size_t mapping_buffer_bytes = kLargestMappingBufferBytes;  // Of each CPU; a power of two too.
};

}  // namespace everflame

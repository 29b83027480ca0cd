#pragma once

#include <algorithm>
#include <map>
#include <string>

#include "userspace/base/memory_governor.h"
#include "userspace/kernel/options.h"
#include "userspace/runtime/registry.h"
#include "userspace/targets/process_rules.h"

namespace everflame {

// A larger machine has more threads, containers and buffers.
constexpr size_t DefaultMemoryLimitBytes(size_t cpus) {
  return (128 + 8 * std::min<size_t>(cpus / 32, 8)) << 20;
}

struct SessionOptions {
  Target target;
  ProcessRules rules;  // Which of the target's processes are profiled.
  RuntimeTypes runtimes = BuiltinRuntimes();
  bool cpu = true;
  bool offcpu = true;
  bool alloc = false;
  bool probe_pauses = true;
  int frequency_hz = 99;
  std::vector<int> cpus;  // Sorted. Empty for all but the isolated ones.
  size_t max_depth = 1024;
  std::map<std::string, std::string> labels;
  size_t max_dwarf_bytes = 512 << 20;

  // 0 makes one profile of the whole session and spends freely on detail. Anything else makes one
  // for each window, within the small budgets of something that stays on.
  int64_t window_ns = 0;
  // With windows: unless it is 0, a batch also ends at each multiple of this since the start.
  int64_t cut_every_ns = 0;
  // With windows: it runs for a short while beside another session, on more samples and less
  // memory.
  bool is_capture = false;
  // With windows: the budgets follow its limit, and the session gives way when it says so.
  MemoryGovernor* governor = nullptr;
};

// The sample types that such a session's profiles have, in order.
std::vector<Profile::ValueType> SampleTypes(const SessionOptions& options);
std::vector<std::string> SampleTypeNames(const SessionOptions& options);
// The labels that its runtimes add to the schema.
std::vector<Profile::LabelType> LabelTypes(const SessionOptions& options);

}  // namespace everflame

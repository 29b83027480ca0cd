#pragma once

#include <map>
#include <string>

#include "userspace/kernel/options.h"

namespace everflame {

struct SessionOptions {
  Target target;
  bool cpu = true;
  bool offcpu = true;
  bool alloc = false;
  bool probe_pauses = true;
  int frequency_hz = 99;
  size_t max_depth = 1024;
  std::map<std::string, std::string> labels;
  size_t max_dwarf_bytes = 512 << 20;

  // 0 makes one profile of the whole session and spends freely on detail. Anything else makes one
  // for each window, within the small budgets of something that stays on.
  int64_t window_ns = 0;
};

// The sample types that such a session's profiles have, in order.
std::vector<std::string> SampleTypeNames(const SessionOptions& options);

}  // namespace everflame

#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string_view>

namespace everflame {

// How well profiling is going. Counts run from its start, and their keys are literals.
struct SessionStats {
  using Counts = std::map<std::string_view, uint64_t>;

  int64_t updated_ns = 0;  // On the monotonic clock.
  // By the kernel's count. Each soon joins `samples`, `lost` or `excluded_stacks`.
  uint64_t taken = 0;
  Counts samples;    // Stacks that are in profiles, by how their walk ended.
  Counts truncated;  // Those of them that did not reach their root, by reason.
  Counts lost;       // Samples that are in no profile, by reason.
  Counts discarded;  // Whatever else a limit or a fault made us drop.
  uint64_t threads = 0;
  uint64_t processes = 0;
  uint64_t excluded_processes = 0;  // Those of which the kernel confirms that it skips them.
  uint64_t excluded_stacks = 0;  // Copied before the kernel knew the verdict, and dropped unread.
  double frequency_hz = 0;       // Below the chosen one while samples cannot be kept up with.
  int64_t wait_threshold_ns = 0;
  std::optional<double> bpf_cpu_seconds;  // Unknown without the privilege to measure it.
};

}  // namespace everflame

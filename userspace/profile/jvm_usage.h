#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace everflame {

// What one JVM's own counters say about a period. Whatever could not be read is absent.
struct JvmUsage {
  uint64_t id = 0;  // Tells the JVMs of one service apart.
  std::map<std::string, std::string> labels;

  std::optional<std::vector<int64_t>> gc_pauses_ns;
  std::optional<int64_t> safepoints;
  std::optional<int64_t> safepoint_ns;
  std::optional<int64_t> jit_ns;
  std::optional<int64_t> allocated_bytes;

  // At the period's end.
  std::optional<int64_t> heap_used_bytes;
  std::optional<int64_t> heap_committed_bytes;
};

// A window stays far below the limit. A recording of days does not, and has no use for them.
inline void AppendJvmUsage(JvmUsage usage, std::vector<JvmUsage>& all) {
  constexpr size_t kMaxUsages = 16384;
  if (all.size() < kMaxUsages) all.push_back(std::move(usage));
}

}  // namespace everflame

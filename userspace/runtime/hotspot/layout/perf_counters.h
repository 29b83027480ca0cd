#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "userspace/process/memory.h"

namespace everflame::hotspot {

// The class or the jar's file name in the first word of a Java command. Empty if it is neither.
std::string MainNameOf(std::string_view word);

// The counters that `jstat` shows, read from the JVM's memory since the file is optional. The block
// also holds the command line and system properties, so it is read piece by piece.
class PerfCounters {
 public:
  // Each is absent if the JVM does not count it.
  struct Totals {
    std::optional<int64_t> gc_pauses, gc_pause_ns;
    std::optional<int64_t> safepoints, safepoint_ns;
    std::optional<int64_t> jit_ns;
    std::optional<int64_t> heap_used_bytes, heap_committed_bytes;
  };

  // `start_variable` is the address of the JVM's pointer to the block. `memory` must outlive this.
  PerfCounters(const ProcessMemory& memory, uint64_t start_variable)
      : memory_(memory), start_variable_(start_variable) {}

  Totals Read();
  // False if the JVM keeps no counters. Java agents run before the start-up ends.
  bool IsStarting() const;
  // Empty until the JVM has started up.
  std::string ReadMainName();
  // Absent until another call has found the counter. Classes of the shared archive are left out,
  // since their memory is never used again.
  std::optional<int64_t> ReadUnloadedClasses() const { return Sum(kUnloadedClasses); }

  static constexpr std::string_view kUnloadedClasses = "java.cls.unloadedClasses";

 private:
  void IndexNewEntries();
  bool IndexEntry(uint64_t block, uint32_t block_bytes);
  // Of the numbers whose names begin and end like this.
  std::optional<int64_t> Sum(std::string_view beginning, std::string_view end = {}) const;
  bool CollectorsCountOnlyPauses() const;

  const ProcessMemory& memory_;
  const uint64_t start_variable_;
  uint32_t entries_seen_ = 0;
  uint64_t next_entry_ = 0;                                 // From the block's start.
  std::map<std::string, uint64_t, std::less<>> addresses_;  // Of the values, by name.
};

}  // namespace everflame::hotspot

#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "userspace/base/files.h"
#include "userspace/frames/code.h"
#include "userspace/runtime/jit/code_ranges.h"
#include "userspace/runtime/jit/followed_file.h"

namespace everflame {

struct PerfMapLimits {
  size_t max_memory_bytes = 16 << 20;
  uint64_t max_bytes_per_poll = 2 << 20;
  uint64_t max_bytes_per_full_read = 64 << 20;
  // The start of the process. A map last written before it is that of an earlier owner of the PID.
  int64_t not_before_unix_ns = 0;
};

// The names that a runtime lists for its generated code, as lines of "START SIZE NAME".
class PerfMap {
 public:
  // As a sample's time: read the file now, and use its newest lines.
  static constexpr int64_t kLatest = INT64_MAX;

  // `path` is /tmp/perf-PID.map, with the PID that the process sees. The file need not exist yet.
  PerfMap(std::shared_ptr<const RootDirectory> root, std::string path, PerfMapLimits limits = {},
          std::shared_ptr<DescriptorCache> descriptors = std::make_shared<DescriptorCache>(1));

  // Reads what has changed. Call it before each drain.
  void Poll();
  // For when the process has ended, so that the file's mount is not kept busy.
  void StopKeepingOpen() { file_.StopKeepingOpen(); }

  // The newest line that covered the address at that time, or else the first to cover it later.
  // Null if there is none, and while a long file is only partly read: the rest may overrule it.
  std::shared_ptr<const NamedCode> Find(uint64_t address, int64_t sample_unix_ns);

  // Drops entries, first the oldest that were never sampled.
  void ShrinkTo(size_t max_bytes);

  uint64_t bad_lines() const { return bad_lines_ + file_.overlong_lines(); }
  uint64_t dropped_entries() const { return dropped_entries_; }
  size_t MemoryBytes() const;

 private:
  // Lines that were found together. They stay apart while older samples may still be looked up.
  struct Update {
    CodeRanges ranges;
    int64_t written_unix_ns = 0;
    uint64_t poll = 0;
    bool replaces_all = false;
  };

  void Read(uint64_t max_bytes);
  void AddLine(std::string_view line);
  void SettleOldestUpdate();

  FollowedFile file_;
  PerfMapLimits limits_;
  std::vector<Update> updates_;  // Oldest first. The first holds all that is settled.
  uint64_t polls_ = 0;
  std::optional<uint64_t> backlog_poll_;  // The poll after which a full read last fell short.
  uint64_t bad_lines_ = 0;
  uint64_t dropped_entries_ = 0;
};

}  // namespace everflame

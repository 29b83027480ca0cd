#pragma once

#include <mutex>

#include "userspace/base/clock.h"
#include "userspace/history/directory.h"
#include "userspace/history/plans.h"
#include "userspace/history/roll_up_sum.h"

namespace everflame {

constexpr size_t kLargestWindowBytes = 8 << 20;

struct HistoryOptions {
  std::string directory;  // Empty to keep the history in memory only.
  int64_t retention_ns = kSecond * 24 * 3600;
  int64_t max_disk_bytes = int64_t{512} << 20;
  int64_t max_memory_bytes = int64_t{8} << 20;    // For blocks that are not on disk.
  size_t max_window_bytes = kLargestWindowBytes;  // A roll-up gets three eighths of it.
  std::vector<Profile::ValueType> types;          // Those that even an empty result has.
};

struct HistoryStats {
  uint64_t windows_stored = 0;
  uint64_t windows_dropped = 0;  // The writer was too far behind.
  uint64_t windows_lost = 0;     // Stored, and then gone for a fault of the disk or the directory.
  uint64_t roll_ups = 0;
  uint64_t write_errors = 0;
  uint64_t damaged = 0;
  uint64_t expired = 0;
  uint64_t evicted_from_disk = 0;
  uint64_t evicted_from_memory = 0;

  uint64_t blocks = 0;
  int64_t disk_bytes = 0;
  int64_t memory_bytes = 0;
  int64_t oldest_unix_ns = 0;  // 0 while there is nothing.
};

// Keeps windows and their roll-ups within the limits. A roll-up is written beside its parts and
// replaces nothing, so no order of events, and no crash, can lose a window or count it twice.
//
// One thread appends; any may do the rest.
class HistoryStore {
 public:
  struct Moment {
    static Moment Now() { return {UnixNs(), ReadClockNs(CLOCK_BOOTTIME)}; }
    int64_t unix_ns = 0;
    int64_t boot_ns = 0;
  };

  static absl::StatusOr<std::unique_ptr<HistoryStore>> Open(HistoryOptions options,
                                                            Moment now = Moment::Now());

  // What cannot be written stays in memory, where queries find it, until it can.
  void Append(const Profile& window, Moment now = Moment::Now());

  // Tries once more to write what is only in memory, and says what an end now would lose.
  absl::Status Flush();

  // These stay readable for as long as they are held.
  Blocks blocks() const;
  // Sets a damaged block aside, and returns DataLoss.
  absl::StatusOr<Profile> Read(const Block& block, BlockSection section);

  const HistoryOptions& options() const { return options_; }
  HistoryStats stats() const;

 private:
  // The latest windows, summed as they came, which spares decoding them for their roll-up.
  struct OpenMinute {
    uint64_t first = 0;
    Block last;
    RollUpSum sum;
  };

  explicit HistoryStore(HistoryOptions options) : options_(std::move(options)) {}

  absl::Status Recover(Moment now);
  void Add(Block block, std::string content);
  void RollUpWhatIsDue(Moment now);
  absl::Status RollUp(Blocks parts);
  RollUpSum NewRollUp() const { return {options_.types, options_.max_window_bytes / 8 * 3}; }
  absl::StatusOr<RollUpSum> Sum(const Blocks& parts);
  absl::Status WriteBacklog();
  void ForgetDeletedFiles();
  absl::Status Write(const Block& block);

  // These need the lock.
  Blocks::iterator Find(const Block& block);
  void Remove(const Block& block);
  void Expire(int64_t now_boot_ns);
  void Evict(bool on_disk, int64_t max_bytes);
  void CountEvicted(const Block& block, bool on_disk);
  void CountDeleted(const Blocks& deleted);

  const HistoryOptions options_;
  std::optional<HistoryDirectory> directory_;
  uint64_t next_window_ = 1;
  std::optional<OpenMinute> open_minute_;
  bool writes_fail_ = false;

  mutable std::mutex mutex_;
  Blocks blocks_;
  Blocks set_aside_;
  HistoryStats counts_;
  bool told_of_eviction_ = false;
};

}  // namespace everflame

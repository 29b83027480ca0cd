#include "userspace/agent/history.h"

namespace everflame {

absl::StatusOr<std::unique_ptr<History>> OpenHistory(const HistoryFlags& flags,
                                                     const SessionOptions& session) {
  const size_t limit_bytes = session.governor->limit_bytes();
  HistoryOptions options{.directory = flags.data_dir,
                         .retention_ns = flags.retention_ns,
                         .max_disk_bytes = flags.max_disk_bytes,
                         .max_memory_bytes = static_cast<int64_t>(limit_bytes / 16),
                         .max_window_bytes = std::min(limit_bytes / 16, kLargestWindowBytes),
                         .types = SampleTypes(session)};
  ASSIGN_OR_RETURN(auto store, ForOption("--data-dir", HistoryStore::Open(std::move(options))));
  return std::make_unique<History>(std::move(store));
}

MetricFamilies HistoryMetrics(const HistoryStats& stats) {
  MetricFamilies families;
  const auto add = [&](prometheus::MetricFamily family, auto value) {
    AddSeries(families.emplace_back(std::move(family)), {}, static_cast<double>(value));
  };
  using Counts = std::map<std::string, uint64_t>;
  AddCounts(families, Counter("everflame_history_windows_total", "Windows given to the history."),
            "outcome",
            Counts{{"stored", stats.windows_stored}, {"dropped", stats.windows_dropped}});
  add(Counter("everflame_history_lost_windows_total",
              "Stored windows that were lost to a failing disk or to deleted files."),
      stats.windows_lost);
  add(Counter("everflame_history_rollups_total", "Roll-ups made."), stats.roll_ups);
  add(Counter("everflame_history_write_errors_total", "Failed attempts to write a file."),
      stats.write_errors);
  add(Counter("everflame_history_damaged_files_total", "Files set aside as unreadable."),
      stats.damaged);
  AddCounts(families,
            Counter("everflame_history_deleted_total", "Windows and roll-ups deleted for a limit."),
            "limit",
            Counts{{"retention", stats.expired},
                   {"disk", stats.evicted_from_disk},
                   {"memory", stats.evicted_from_memory}});
  add(Gauge("everflame_history_pieces", "Windows and roll-ups held."), stats.blocks);
  add(Gauge("everflame_history_disk_bytes", "History on disk."), stats.disk_bytes);
  add(Gauge("everflame_history_memory_bytes", "History only in memory."), stats.memory_bytes);
  if (stats.oldest_unix_ns != 0) {
    add(Gauge("everflame_history_oldest_timestamp_seconds", "Where history begins, as Unix time."),
        ToSeconds(stats.oldest_unix_ns));
  }
  return families;
}

}  // namespace everflame

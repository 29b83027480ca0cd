#pragma once

#include <map>
#include <mutex>

#include "exporters/prometheus/exposition.h"
#include "exporters/prometheus/hot_counters.h"
#include "exporters/prometheus/runtime_metrics.h"
#include "exporters/prometheus/target_usage.h"
#include "userspace/profile/sink.h"

namespace everflame {

struct TargetMetricsLimits {
  size_t targets = 1000;  // If more are active at once, they are summed as service_name="[other]".
  size_t syscalls = 16;   // For each target; further ones are summed under "[other]".
  size_t functions = 10;  // For each target.
  int64_t expiry_ns = 300'000'000'000;
};

// Counters for each service or container, brought up to date as each window closes. Readers get
// a finished snapshot, so a scrape computes nothing.
class TargetMetrics final : public Sink {
 public:
  struct Snapshot {
    std::string WithoutFunctions() const { return text.substr(0, text.size() - function_bytes); }

    std::string text;
    size_t function_bytes = 0;  // At the end of the text. They tell as much as a profile does.
  };

  explicit TargetMetrics(TargetMetricsLimits limits = {}) : limits_(limits) {}

  // It counts towards the next window.
  void AddUsage(const std::vector<RuntimeUsage>& usage);
  void Consume(std::shared_ptr<const Profile> window) override;
  std::shared_ptr<const Snapshot> snapshot() const;

 private:
  using Seconds = std::map<std::string, double>;

  struct Totals {
    void BeginWindow(int64_t duration_ns);

    Seconds by_state, by_activity;
    HotCounters syscalls, functions;
    double other_syscall_seconds = 0;
    double busiest_thread_ratio = 0;
    RuntimeMetrics runtimes;
    int64_t idle_ns = 0;
  };

  void MakeRoom(size_t newcomers, const std::map<TargetKey, TargetUsage>& active);
  size_t FreePlaces() const;
  void Book(const Profile& window, const TargetUsage& usage, Totals& totals) const;
  Snapshot Render() const;

  const TargetMetricsLimits limits_;
  std::map<TargetKey, Totals> targets_;
  std::vector<RuntimeUsage> usage_;
  uint64_t evicted_targets_ = 0;
  mutable std::mutex mutex_;
  std::shared_ptr<const Snapshot> snapshot_ = std::make_shared<Snapshot>();
};

}  // namespace everflame

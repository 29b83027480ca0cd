#pragma once

#include <map>
#include <mutex>

#include "exporters/prometheus/families.h"
#include "exporters/prometheus/jvm_metrics.h"
#include "userspace/profile/sink.h"

namespace everflame {

struct TargetMetricsLimits {
  size_t targets = 1000;  // Further ones are summed under service_name="[other]".
  size_t syscalls = 16;   // For each target; further ones are summed under "[other]".
  size_t functions = 10;  // For each target.
  int64_t expiry_ns = 300'000'000'000;
};

// Counters for each service or container, brought up to date as each window closes. Readers get
// a finished snapshot, so a scrape computes nothing.
class TargetMetrics final : public Sink {
 public:
  struct Snapshot {
    MetricFamilies families;
    std::string text;
  };

  explicit TargetMetrics(TargetMetricsLimits limits = {}) : limits_(limits) {}

  void Consume(std::shared_ptr<const Profile> window) override;
  std::shared_ptr<const Snapshot> snapshot() const;

 private:
  using Key = std::vector<std::string>;  // The values of the target labels.
  using Seconds = std::map<std::string, double>;

  struct HotFunction {
    double seconds = 0;
    double recent_seconds = 0;  // Fades with each window, and decides who keeps a place.
  };
  struct Totals {
    Seconds by_state, by_activity, by_syscall;
    std::map<std::string, HotFunction> functions;
    double busiest_thread_ratio = 0;
    JvmMetrics jvms;
    int64_t idle_ns = 0;
  };
  struct Usage;

  std::map<Key, Usage> Measure(const Profile& window) const;
  void Book(const Profile& window, const Usage& usage, Totals& totals) const;
  void BookFunctions(const Profile& window, const Usage& usage, Totals& totals) const;
  void BookJvms(const Profile& window);
  void Publish();

  const TargetMetricsLimits limits_;
  std::map<Key, Totals> targets_;
  mutable std::mutex mutex_;
  std::shared_ptr<const Snapshot> snapshot_ = std::make_shared<Snapshot>();
};

// The text format of Prometheus.
std::string SerializeMetrics(const MetricFamilies& families);

}  // namespace everflame

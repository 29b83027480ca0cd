#pragma once

#include <map>
#include <mutex>

#include "exporters/prometheus/families.h"
#include "userspace/base/clock.h"
#include "userspace/telemetry/pod_start.h"

namespace everflame {

// The histograms of the phases of pods' starts, by workload. Any thread may use it.
class PodMetrics {
 public:
  // Further workloads share one set of series, without a namespace and called "[other]".
  static constexpr size_t kMaxWorkloads = 128;
  static constexpr int64_t kKeepIdleNs = 3600 * kSecond;

  // Makes the workload's series, at zero: rate() misses the first value of a new series.
  void Expect(const PodStart& start, int64_t now_ns);
  void Add(const PodStart& start, int64_t now_ns);
  prometheus::MetricFamily Collect(int64_t now_ns);

 private:
  // Kubernetes keeps whole seconds.
  static constexpr std::array<double, 11> kBounds = {0, 1, 2, 5, 10, 20, 30, 60, 120, 300, 900};

  struct Histogram {
    std::array<uint64_t, kBounds.size() + 1> counts{};
    double seconds = 0;
  };
  struct Workload {
    std::map<std::string_view, Histogram> phases;
    int64_t used_ns = 0;
  };

  Workload& Use(const PodStart& start, int64_t now_ns);
  void ForgetIdle(int64_t now_ns);

  std::mutex mutex_;
  std::map<std::pair<std::string, std::string>, Workload> workloads_;
};

}  // namespace everflame

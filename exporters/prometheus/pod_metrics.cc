#include "exporters/prometheus/pod_metrics.h"

#include "userspace/profile/names.h"

namespace everflame {
namespace {

constexpr std::string_view kTotalPhase = "total";

}  // namespace

void PodMetrics::ForgetIdle(int64_t now_ns) {
  std::erase_if(workloads_,
                [&](const auto& item) { return item.second.used_ns < now_ns - kKeepIdleNs; });
}

PodMetrics::Workload& PodMetrics::Use(const PodStart& start, int64_t now_ns) {
  ForgetIdle(now_ns);
  std::pair key(start.namespace_name, start.workload);
  if (workloads_.size() >= kMaxWorkloads && !workloads_.contains(key)) key = {"", "[other]"};
  Workload& workload = workloads_[key];
  workload.used_ns = now_ns;
  workload.phases.try_emplace(kTotalPhase);
  for (size_t step = kScheduled; step <= kReady; ++step) {
    workload.phases.try_emplace(kPodStepNames[step]);
  }
  return workload;
}

void PodMetrics::Expect(const PodStart& start, int64_t now_ns) {
  const std::lock_guard lock(mutex_);
  Use(start, now_ns);
}

void PodMetrics::Add(const PodStart& start, int64_t now_ns) {
  std::vector<PodPhase> phases = start.Phases();
  if (start.steps[kReady] != 0) {
    phases.push_back({.name = kTotalPhase,
                      .duration_ns = std::max(start.steps[kReady] - start.steps[kCreated], 0L)});
  }
  const std::lock_guard lock(mutex_);
  Workload& workload = Use(start, now_ns);
  for (const PodPhase& phase : phases) {
    Histogram& histogram = workload.phases[phase.name];
    const double seconds = ToSeconds(phase.duration_ns);
    ++histogram.counts[std::ranges::lower_bound(kBounds, seconds) - kBounds.begin()];
    histogram.seconds += seconds;
  }
}

prometheus::MetricFamily PodMetrics::Collect(int64_t now_ns) {
  prometheus::MetricFamily family{"everflame_pod_phase_seconds",
                                  "Time that each phase of a pod's start took.",
                                  prometheus::MetricType::Histogram,
                                  {}};
  const std::lock_guard lock(mutex_);
  ForgetIdle(now_ns);
  for (const auto& [key, workload] : workloads_) {
    for (const auto& [phase, histogram] : workload.phases) {
      AddHistogram(family,
                   {{std::string(names::kNamespace), key.first},
                    {std::string(names::kWorkload), key.second},
                    {"phase", std::string(phase)}},
                   kBounds, histogram.counts, histogram.seconds);
    }
  }
  return family;
}

}  // namespace everflame

#pragma once

#include "exporters/prometheus/pod_metrics.h"
#include "exporters/push/pod_traces.h"
#include "exporters/push/pushers.h"
#include "userspace/config/agent_flags.h"
#include "userspace/metadata/kubernetes/pod_watcher.h"

namespace everflame {

// From the values of --pod-label. `fixed_labels` are those that every sample has.
absl::StatusOr<CopiedLabels> ParsePodLabels(const std::vector<std::string>& options,
                                            const StoreLabels& fixed_labels);

// The agent's part in a cluster. Without --kubernetes, it does nothing.
class Kubernetes {
 public:
  // Checks the options and the credentials' files, and contacts nobody.
  absl::Status Plan(const AgentFlags& flags, const StoreLabels& fixed_labels);

  // Null without --kubernetes.
  std::shared_ptr<const PodDirectory> pods() const { return pods_; }

  absl::Status AddTraceStores(const AgentFlags& flags, const StoreLabels& labels, Pushers& pushers);
  // Call this once the data directory is ours. It waits briefly for the first list, so that the
  // first window need not hold back the samples of pods.
  void Start();
  // Before the last window closes, so that each start on record is still sent.
  void Stop();
  MetricFamilies Metrics();

 private:
  void OnStarted(const PodStart& start);

  std::shared_ptr<PodDirectory> pods_;
  PodWatcher::Options options_;
  PodMetrics phases_;
  std::vector<std::shared_ptr<PodStartQueue>> trace_queues_;
  std::atomic<uint64_t> dropped_traces_ = 0;
  std::unique_ptr<PodWatcher> watcher_;
};

}  // namespace everflame

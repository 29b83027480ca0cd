#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace everflame {

// The steps of a pod's start. Each phase is named after the step that ends it.
enum PodStep : uint8_t { kCreated, kScheduled, kStarted, kInitialized, kContainersReady, kReady };
constexpr std::array<std::string_view, 6> kPodStepNames = {
    "created", "scheduled", "started", "initialized", "containers_ready", "ready"};

// When each was reached; 0 if it was not, or if that is no longer known.
using PodStepsUnixNs = std::array<int64_t, kPodStepNames.size()>;

struct PodPhase {
  std::string_view name;
  int64_t start_unix_ns = 0;
  int64_t duration_ns = 0;
};

struct PodStart {
  // The times come from the clocks of several machines, so a difference can be negative.
  std::vector<PodPhase> Phases() const {
    std::vector<PodPhase> phases;
    int64_t before_ns = steps[kCreated];
    for (size_t step = kScheduled; step < steps.size(); ++step) {
      if (steps[step] == 0) continue;
      phases.push_back({kPodStepNames[step], before_ns, std::max(steps[step] - before_ns, 0L)});
      before_ns = steps[step];
    }
    return phases;
  }

  std::string uid;
  std::string namespace_name;
  std::string name;
  std::string workload;
  PodStepsUnixNs steps{};
};

}  // namespace everflame

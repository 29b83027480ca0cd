#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "userspace/base/status.h"
#include "userspace/telemetry/pod_start.h"

namespace everflame {

constexpr std::string_view kOptOutAnnotation = "everflame.io/profile";

// The key of the pod label to copy, by the name that it gets.
using CopiedLabels = std::map<std::string, std::string>;

// What the agent keeps of a pod.
struct Pod {
  std::string uid;
  std::string static_hash;  // What a static pod's cgroup has in place of the UID.
  // namespace, pod, workload and the copied ones.
  std::map<std::string, std::string> labels;
  std::map<std::string, std::string> containers;  // Names by ID.
  bool opted_out = false;

  PodStepsUnixNs steps{};
  // A condition holds only its latest change. From this step on, that may not have been the first.
  size_t first_doubtful_step = kPodStepNames.size();
  bool has_ended = false;
};

// What to make of the API server's objects.
struct PodSchema {
  std::string node_name;
  CopiedLabels copied_labels;
};

// One line of a watch.
struct PodEvent {
  enum class Kind { kChanged, kDeleted, kBookmark, kExpired };

  Kind kind = Kind::kBookmark;
  std::string resource_version;
  Pod pod;
};

// Nothing if the text is not a pod. Fields of the wrong type count as absent.
std::optional<Pod> ParsePod(std::string_view json, const PodSchema& schema);
// InvalidArgument if the text is no event; Unavailable for the server's errors other than expiry.
absl::StatusOr<PodEvent> ParsePodEvent(std::string_view json, const PodSchema& schema);

struct ListEnd {
  std::string resource_version;  // Empty if the text is not a list.
  std::string next_page;
};
ListEnd ParseListEnd(std::string_view json);

}  // namespace everflame

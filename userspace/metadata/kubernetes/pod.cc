#include "userspace/metadata/kubernetes/pod.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/time/time.h>

#include <climits>
#include <nlohmann/json.hpp>

#include "userspace/base/clock.h"
#include "userspace/base/json_nesting.h"
#include "userspace/base/text.h"
#include "userspace/metadata/kubernetes/pod_claim.h"
#include "userspace/profile/names.h"

namespace everflame {
namespace {

using Json = nlohmann::json;

constexpr size_t kMaxNameBytes = 253;  // As in Kubernetes.
constexpr size_t kMaxContainerIds = 128;

// A pod's first conditions are written as it starts, or soon after.
constexpr int64_t kFirstStatusNs = 60 * kSecond;
// A pod that is found ready since longer than this after its containers began has probably flapped.
constexpr int64_t kSlowestProbeNs = 600 * kSecond;

const Json& Field(const Json& object, std::string_view key) {
  static const Json kAbsent;
  const auto found = object.find(key);
  return found == object.end() ? kAbsent : *found;
}

const Json::array_t& Items(const Json& object, std::string_view key) {
  static const Json::array_t kNone;
  const auto* items = Field(object, key).get_ptr<const Json::array_t*>();
  return items != nullptr ? *items : kNone;
}

std::string_view Text(const Json& object, std::string_view key) {
  const auto* text = Field(object, key).get_ptr<const std::string*>();
  return text != nullptr ? Utf8Prefix(*text, kMaxNameBytes) : "";
}

int64_t UnixNsOf(const Json& object, std::string_view key) {
  absl::Time time;
  if (!absl::ParseTime(absl::RFC3339_full, AbslView(Text(object, key)), &time, nullptr)) return 0;
  const int64_t unix_ns = absl::ToUnixNanos(time);  // Saturates.
  return unix_ns > 0 && unix_ns < INT64_MAX / 2 ? unix_ns : 0;
}

// UIDs and versions go into files and URLs as they are.
std::string Identifier(const Json& metadata, std::string_view key) {
  const std::string_view text = Text(metadata, key);
  const auto is_plain = [](char letter) { return absl::ascii_isalnum(letter) || letter == '-'; };
  return std::string(std::ranges::all_of(text, is_plain) ? text : "");
}

std::string_view WithoutSuffix(std::string_view name, std::string_view suffix) {
  const bool has_it = name.size() > suffix.size() + 1 && !suffix.empty() &&
                      name.ends_with(suffix) && name[name.size() - suffix.size() - 1] == '-';
  return has_it ? name.substr(0, name.size() - suffix.size() - 1) : name;
}

// A CronJob names each Job after the minute for which it was scheduled. A date is no such number.
std::string_view CronJobOf(std::string_view job, int64_t created_unix_ns) {
  constexpr int64_t kMinutesInAYear = 525'600;
  const std::string_view suffix = job.substr(job.rfind('-') + 1);
  const int64_t minute = ParseInteger<int32_t>(suffix).value_or(-kMinutesInAYear);
  const bool is_recent = std::abs(created_unix_ns / (60 * kSecond) - minute) < kMinutesInAYear;
  return is_recent ? WithoutSuffix(job, suffix) : job;
}

// Reading the owners themselves would take further permissions, and a watch on every node.
std::string_view WorkloadOf(const Json& metadata, std::string_view node_name) {
  const Json& labels = Field(metadata, "labels");
  if (!Text(labels, "spark-role").empty()) {
    for (const char* key : {"sparkoperator.k8s.io/app-name", "spark-app-name"}) {
      if (!Text(labels, key).empty()) return Text(labels, key);
    }
  }
  const Json::array_t& owners = Items(metadata, "ownerReferences");
  auto owner = std::ranges::find_if(
      owners, [](const Json& reference) { return Field(reference, "controller") == true; });
  if (owner == owners.end()) owner = owners.begin();
  const std::string_view kind = owners.empty() ? "" : Text(*owner, "kind");
  const std::string_view name = owners.empty() ? "" : Text(*owner, "name");

  if (kind == "Node" || Field(metadata, "annotations").contains("kubernetes.io/config.mirror")) {
    return WithoutSuffix(Text(metadata, "name"), node_name);
  }
  if (name.empty()) return Text(metadata, "name");
  if (kind == "Job") return CronJobOf(name, UnixNsOf(metadata, "creationTimestamp"));
  if (kind != "ReplicaSet") return name;
  return WithoutSuffix(WithoutSuffix(name, Text(labels, "pod-template-hash")),
                       Text(labels, "rollouts-pod-template-hash"));
}

void ReadContainers(const Json& status, Pod& pod) {
  for (const char* list :
       {"containerStatuses", "initContainerStatuses", "ephemeralContainerStatuses"}) {
    for (const Json& container : Items(status, list)) {
      for (const Json* run : {&container, &Field(Field(container, "lastState"), "terminated")}) {
        const std::string_view id = BaseName(Text(*run, "containerID"));  // "containerd://ID"
        if (id.empty() || pod.containers.size() >= kMaxContainerIds) continue;
        pod.containers.emplace(id, Text(container, "name"));
      }
    }
  }
}

void ReadSteps(const Json& status, Pod& pod) {
  constexpr std::array<std::pair<std::string_view, PodStep>, 4> kConditions = {
      {{"PodScheduled", kScheduled},
       {"Initialized", kInitialized},
       {"ContainersReady", kContainersReady},
       {"Ready", kReady}}};
  pod.steps[kStarted] = UnixNsOf(status, "startTime");
  for (const Json& condition : Items(status, "conditions")) {
    const auto* known = std::ranges::find_if(
        kConditions, [&](const auto& item) { return item.first == Text(condition, "type"); });
    if (known == kConditions.end()) continue;
    const int64_t changed_ns = UnixNsOf(condition, "lastTransitionTime");
    if (Text(condition, "status") == "True") {
      pod.steps[known->second] = changed_ns;
    } else if (known->second == kReady && pod.steps[kStarted] != 0 &&
               changed_ns > pod.steps[kStarted] + kFirstStatusNs) {
      pod.first_doubtful_step = kContainersReady;  // It has been ready before.
    }
  }
  pod.has_ended = Text(status, "phase") == "Succeeded" || Text(status, "phase") == "Failed";
}

void DoubtRewrittenSteps(const Json& status, Pod& pod) {
  int64_t running_since_ns = 0;
  bool has_restarted = false;
  for (const Json& container : Items(status, "containerStatuses")) {
    const Json& running = Field(Field(container, "state"), "running");
    running_since_ns = std::max(running_since_ns, UnixNsOf(running, "startedAt"));
    const Json& restarts = Field(container, "restartCount");
    has_restarted = has_restarted || (restarts.is_number() && restarts != 0);
  }
  if (running_since_ns != 0 && pod.steps[kReady] > running_since_ns + kSlowestProbeNs) {
    pod.first_doubtful_step = kContainersReady;
  }
  if (has_restarted) pod.first_doubtful_step = kInitialized;  // As after the node's reboot.
}

std::optional<Pod> ReadPod(const Json& object, const PodSchema& schema) {
  const Json& metadata = Field(object, "metadata");
  Pod pod{.uid = Identifier(metadata, "uid")};
  if (pod.uid.empty() || Text(metadata, "name").empty()) return std::nullopt;
  pod.labels.emplace(names::kNamespace, Text(metadata, "namespace"));
  pod.labels.emplace(names::kPod, Text(metadata, "name"));
  pod.labels.emplace(names::kWorkload, WorkloadOf(metadata, schema.node_name));
  for (const auto& [name, key] : schema.copied_labels) {
    const std::string_view value = Text(Field(metadata, "labels"), key);
    if (!value.empty()) pod.labels.emplace(name, value);
  }
  const Json& annotations = Field(metadata, "annotations");
  pod.opted_out =
      absl::EqualsIgnoreCase(AbslView(Trim(Text(annotations, kOptOutAnnotation))), "false");
  // Anybody can write this annotation, so it must not be able to name an ordinary pod.
  const std::string_view hash = Text(annotations, "kubernetes.io/config.mirror");
  if (IsHex(hash, kStaticPodHashDigits)) pod.static_hash = hash;

  const Json& status = Field(object, "status");
  ReadContainers(status, pod);
  pod.steps[kCreated] = UnixNsOf(metadata, "creationTimestamp");
  ReadSteps(status, pod);
  DoubtRewrittenSteps(status, pod);
  return pod;
}

// A pod's author chooses its size, and a tree of small values takes thirty times its text. So the
// large parts that we do not read are skipped, and whatever follows too many other values.
Json ParseNeededParts(std::string_view json, int pod_depth) {
  constexpr int kMaxItems = 32'768;  // Keys and values.
  // A pod's author can nest its managedFields up to the API server's limit of 10,000.
  constexpr int64_t kMaxNesting = 16'384;
  if (JsonNestsTooDeeply(json, kMaxNesting)) return nullptr;
  using Event = Json::parse_event_t;
  int items = 0;
  int skipped_depth = INT_MAX;
  const auto keep = [&](int depth, Event event, const Json& parsed) {
    if (event == Event::object_end || event == Event::array_end) return true;
    if (event == Event::key && depth <= skipped_depth) {
      const int level = depth - pod_depth;
      const bool is_unused = (level == 1 && parsed == "spec") ||
                             (level == 2 && parsed == "managedFields") ||
                             (level == 4 && parsed == "volumeMounts");
      skipped_depth = is_unused ? depth : INT_MAX;
    }
    return depth < skipped_depth && ++items <= kMaxItems;
  };
  return Json::parse(json, keep, /*allow_exceptions=*/false);
}

}  // namespace

std::optional<Pod> ParsePod(std::string_view json, const PodSchema& schema) {
  return ReadPod(ParseNeededParts(json, /*pod_depth=*/0), schema);
}

absl::StatusOr<PodEvent> ParsePodEvent(std::string_view json, const PodSchema& schema) {
  const Json line = ParseNeededParts(json, /*pod_depth=*/1);
  const Json& object = Field(line, "object");
  const std::string_view type = Text(line, "type");
  if (type == "ERROR") {
    if (Field(object, "code") == 410) return PodEvent{.kind = PodEvent::Kind::kExpired};
    return absl::UnavailableError(ToPrintable(Text(object, "message")));
  }
  PodEvent event{.resource_version = Identifier(Field(object, "metadata"), "resourceVersion")};
  if (type == "BOOKMARK") return event;
  std::optional<Pod> pod = ReadPod(object, schema);
  if (!pod || (type != "ADDED" && type != "MODIFIED" && type != "DELETED")) {
    return InvalidInput("not an event about a pod");
  }
  event.kind = type == "DELETED" ? PodEvent::Kind::kDeleted : PodEvent::Kind::kChanged;
  event.pod = *std::move(pod);
  return event;
}

ListEnd ParseListEnd(std::string_view json) {
  if (JsonNestsTooDeeply(json)) return {};
  const Json list = Json::parse(json, nullptr, /*allow_exceptions=*/false);
  const Json& metadata = Field(list, "metadata");
  const auto* next_page = Field(metadata, "continue").get_ptr<const std::string*>();
  return {.resource_version = Identifier(metadata, "resourceVersion"),
          .next_page = next_page != nullptr ? *next_page : ""};
}

}  // namespace everflame

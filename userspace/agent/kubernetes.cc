#include "userspace/agent/kubernetes.h"

#include <absl/strings/ascii.h>
#include <re2/re2.h>
#include <spdlog/spdlog.h>

#include "userspace/agent/push.h"
#include "userspace/base/files.h"
#include "userspace/base/text.h"
#include "userspace/config/config.h"
#include "userspace/config/kubeconfig.h"
#include "userspace/profile/names.h"
#include "userspace/profile/schema.h"

namespace everflame {
namespace {

constexpr const char* kServiceAccountDirectory = "/var/run/secrets/kubernetes.io/serviceaccount";
constexpr size_t kMaxCopiedLabels = 16;
constexpr int64_t kFirstListWaitNs = 2 * kSecond;

bool IsAgentsOwnLabel(std::string_view name) {
  return schema::DescribeLabel(name).source != schema::LabelSource::kOther || name == "instance";
}

OwnContainer ReadOwnContainer() {
  constexpr size_t kMaxBytes = size_t{4} << 20;
  return FindOwnContainer(ReadFile("/proc/self/cgroup", kMaxBytes).value_or("unknown"),
                          ReadFile("/proc/self/mountinfo", kMaxBytes).value_or(""));
}

std::function<absl::StatusOr<ApiAccess>()> AccessReader(const std::string& kubeconfig) {
  if (!kubeconfig.empty()) {
    return [kubeconfig] { return ForOption("--kubeconfig", ReadKubeconfig(kubeconfig)); };
  }
  return [environment = OwnEnvironment()] {
    return ForOption("--kubernetes", ReadServiceAccount(kServiceAccountDirectory, environment));
  };
}

}  // namespace

absl::StatusOr<CopiedLabels> ParsePodLabels(const std::vector<std::string>& options,
                                            const StoreLabels& fixed_labels) {
  if (options.size() > kMaxCopiedLabels) {
    return InvalidInput("at most {} pod labels can be copied", kMaxCopiedLabels);
  }
  CopiedLabels copied;
  for (std::string_view option : options) {
    const std::string key(Trim(TakeUntil(option, '=')));
    if (!RE2::FullMatch(key, "([a-z0-9.-]{1,253}/)?[A-Za-z0-9][A-Za-z0-9_.-]{0,62}")) {
      return InvalidInput("'{:.64}' is not the key of a pod label", ToPrintable(key));
    }
    std::string name = option.empty() ? key : std::string(Trim(option));
    RE2::GlobalReplace(&name, "[^A-Za-z0-9_]", "_");
    if (!RE2::FullMatch(name, "[A-Za-z][A-Za-z0-9_]*")) {
      return InvalidInput("a label's name must start with a letter; write {}=NAME", key);
    }
    if (IsAgentsOwnLabel(name) || fixed_labels.contains(name) ||
        copied.emplace(name, key).first->second != key) {
      return InvalidInput("the label '{}' is taken; choose another, as in {}=pod_{}", name, key,
                          name);
    }
  }
  return copied;
}

absl::Status Kubernetes::Plan(const AgentFlags& flags, const StoreLabels& fixed_labels) {
  const KubernetesFlags& given = flags.kubernetes;
  if (!given.InUse()) {
    if (given.pod_labels.empty()) return absl::OkStatus();
    return InvalidInput("--pod-label needs --kubernetes or --kubeconfig");
  }
  for (const std::string_view name : names::kPodLabels) {
    if (!fixed_labels.contains(std::string(name))) continue;
    return InvalidInput("--label: in Kubernetes, each pod gives '{}'; choose another name", name);
  }
  PodRequests::Options& requests = options_.requests;
  ASSIGN_OR_RETURN(requests.schema.copied_labels,
                   ForOption("--pod-label", ParsePodLabels(given.pod_labels, fixed_labels)));
  requests.schema.node_name = absl::AsciiStrToLower(flags.node_name);  // As the kubelet does.
  requests.read_access = AccessReader(given.kubeconfig);
  ASSIGN_OR_RETURN(const ApiAccess access, requests.read_access());
  if (access.tls.trusts_anybody) {
    spdlog::warn("kubernetes: the kubeconfig turns off the check of the API server's certificate");
  }
  options_.data_directory = flags.history.data_dir;

  std::vector<std::string> copied_names;
  for (const auto& [name, key] : requests.schema.copied_labels) copied_names.push_back(name);
  pods_ = std::make_shared<PodDirectory>(std::move(copied_names), ReadOwnContainer());
  return absl::OkStatus();
}

absl::Status Kubernetes::AddTraceStores(const AgentFlags& flags, const StoreLabels& labels,
                                        Pushers& pushers) {
  if (!pods_) return absl::OkStatus();
  for (StoreOptions store : flags.push.otlp) {
    store.url = OtlpBaseUrl(store.url);
    const auto& queue = trace_queues_.emplace_back(std::make_shared<PodStartQueue>());
    RETURN_IF_ERROR(
        AddEach("--otlp", {store}, PodTracesProtocol(labels, queue), flags.push, pushers));
  }
  return absl::OkStatus();
}

void Kubernetes::Start() {
  if (!pods_) return;
  options_.on_starting = [this](const PodStart& start) { phases_.Expect(start, MonotonicNs()); };
  options_.on_started = [this](const PodStart& start) { OnStarted(start); };
  watcher_ = std::make_unique<PodWatcher>(options_, pods_);
  watcher_->AwaitFirstResponse(kFirstListWaitNs);
}

void Kubernetes::Stop() {
  if (watcher_) watcher_->Stop();
}

void Kubernetes::OnStarted(const PodStart& start) {
  phases_.Add(start, MonotonicNs());
  for (const auto& queue : trace_queues_) {
    if (!queue->Push(start)) ++dropped_traces_;
  }
}

MetricFamilies Kubernetes::Metrics() {
  if (!watcher_) return {};
  PodWatcher::Report report = watcher_->report();
  report.discarded["trace_queue_full"] = dropped_traces_;
  auto pods = Gauge("everflame_kubernetes_pods", "Pods known to be on this node.");
  AddSeries(pods, {}, static_cast<double>(pods_->live_pods()));
  auto connected = Gauge("everflame_kubernetes_connected", "1 while the pods are being watched.");
  AddSeries(connected, {}, report.connected ? 1 : 0);
  MetricFamilies families = {std::move(pods), std::move(connected)};
  AddCounts(families,
            Counter("everflame_kubernetes_requests_total",
                    "Lists and watches of pods, by how they ended."),
            "outcome", report.requests);
  AddCounts(
      families,
      Counter("everflame_kubernetes_discarded_total", "Pods, events and traces that were skipped."),
      "reason", report.discarded);
  families.push_back(phases_.Collect(MonotonicNs()));
  return families;
}

}  // namespace everflame

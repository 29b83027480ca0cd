#include "userspace/agent/push.h"

#include "userspace/profile/names.h"

namespace everflame {
namespace {

// Pyroscope takes 30 labels on a series, and the agent may need the rest.
constexpr size_t kMaxPyroscopeUserLabels = 16;

}  // namespace

absl::Status AddEach(const char* option, const std::vector<StoreOptions>& stores,
                     const Protocol& protocol, const PushFlags& push, Pushers& pushers) {
  for (StoreOptions store : stores) {
    store.timeout_ns = push.timeout_ns;
    store.max_queue_bytes = static_cast<size_t>(push.queue_bytes);
    store.use_environment_proxy = push.use_proxy;
    const absl::Status added = pushers.Add(protocol, store);
    if (!added.ok()) return {added.code(), fmt::format("{}: {}", option, Message(added))};
  }
  return absl::OkStatus();
}

StoreLabels LabelsOfSeries(const AgentFlags& flags, StoreLabels labels) {
  labels.emplace("instance", flags.node_name);  // Or two hosts would write to the same series.
  return labels;
}

absl::Status AddStores(const AgentFlags& flags, StoreLabels labels,
                       const std::function<std::string()>& metrics_page, Pushers& pushers) {
  const PushFlags& push = flags.push;
  const size_t user_labels =
      labels.size() - labels.count(std::string(names::kNode)) + flags.kubernetes.pod_labels.size();
  if (!push.pyroscope.empty() && user_labels > kMaxPyroscopeUserLabels) {
    return InvalidInput(
        "--pyroscope leaves room for {} labels; give --label and --pod-label less often",
        kMaxPyroscopeUserLabels);
  }
  if (push.timeout_ns < kSecond / 10 || push.timeout_ns > 300 * kSecond) {
    return InvalidInput("--push-timeout must be from 100ms to 5m");
  }
  labels = LabelsOfSeries(flags, std::move(labels));
  RETURN_IF_ERROR(AddEach("--pyroscope", push.pyroscope, PyroscopeProtocol(labels), push, pushers));
  RETURN_IF_ERROR(AddEach("--parca", push.parca, ParcaProtocol(labels), push, pushers));
  RETURN_IF_ERROR(AddEach("--otlp", push.otlp, OtlpProtocol(labels), push, pushers));
  return AddEach("--remote-write", push.remote_write, RemoteWriteProtocol(labels, metrics_page),
                 push, pushers);
}

}  // namespace everflame

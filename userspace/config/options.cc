#include "userspace/config/options.h"

#include "userspace/config/setters.h"

namespace everflame {
namespace {

// Applies `set` to the field of AgentFlags that the member pointers lead to.
template <typename Set, typename... Members>
AgentOption::Setter Into(Set set, Members... members) {
  return [=](const ConfigValue& value, AgentFlags& flags) {
    return set(value, (flags.*....*members));
  };
}

// For the options that `record` has too, and whose errors speak of its flags.
template <typename Set, typename Member>
AgentOption::Setter IntoSampling(Set set, Member member) {
  return [=](const ConfigValue& value, AgentFlags& flags) {
    RETURN_IF_ERROR(set(value, flags.sampling.*member));
    const absl::Status status = ParseSampling(flags.sampling).status();
    return status.ok() || value.origin.starts_with("--") ? status : value.Error(Message(status));
  };
}

absl::Status SetListen(const ConfigValue& value, std::string& out) {
  RETURN_IF_ERROR(SetText(value, out));
  const absl::Status status = ListenAddress::Parse(out).status();
  return status.ok() ? status : value.Error(Message(status));
}

absl::Status SetWindow(const ConfigValue& value, std::string& out) {
  int64_t window_ns = 0;
  RETURN_IF_ERROR(SetDuration(value, window_ns));
  if (window_ns < kSecond / 10 || window_ns > 300 * kSecond) {
    return value.Error("must be from 100ms to 5m");
  }
  return SetText(value, out);
}

absl::Status SetLogLevel(const ConfigValue& value, std::string& out) {
  RETURN_IF_ERROR(SetText(value, out));
  if (out == "debug" || out == "info" || out == "warning" || out == "error")
    return absl::OkStatus();
  return value.Error("choose from debug, info, warning and error");
}

absl::Status SetCgroup(const ConfigValue& value, std::optional<std::string>& out) {
  return SetText(value, out.emplace());
}

// No PIDs must not come to mean every process.
absl::Status SetPids(const ConfigValue& value, std::vector<std::string>& out) {
  RETURN_IF_ERROR(SetWords(value, out));
  return out.empty() ? value.Error("is empty; name a process, or leave it out") : absl::OkStatus();
}

using enum AgentOption::Shape;

// clang-format off
std::vector<AgentOption> WhatToProfile() {
  constexpr auto kTarget = &AgentFlags::target;
  return {
    {kTargetGroup, "pid", kWords, "PID[,PID]", "These processes and their later children",
     Into(SetPids, kTarget, &TargetFlags::pids), 'p'},
    {kTargetGroup, "cgroup", kOne, "PATH", "Everything in this cgroup and below it",
     Into(SetCgroup, kTarget, &TargetFlags::cgroup)},
    {kTargetGroup, "all", kSwitch, "", "Every process in this PID namespace (the default)",
     Into(SetSwitch, kTarget, &TargetFlags::all), 'a'},
    {"Sampling", "children", kSwitch, "", "With -p, also the children that they have already",
     Into(SetSwitch, kTarget, &TargetFlags::children)},
    {"Sampling", "include", kPhrases, "SELECTOR", "Profile only processes that match one of these",
     Into(SetSelectors, &AgentFlags::include)},
    {"Sampling", "exclude", kPhrases, "SELECTOR", "Leave out processes that match one of these",
     Into(SetSelectors, &AgentFlags::exclude)},
    {"Sampling", "frequency", kOne, "HZ", "On-CPU samples a second, for each CPU (default: 19)",
     IntoSampling(SetNumber, &SamplingFlags::frequency_hz), 'F'},
    {"Sampling", "events", kWords, "LIST", "cpu, offcpu, alloc (default: cpu,offcpu)",
     IntoSampling(SetWords, &SamplingFlags::events), 'e'},
    {"Sampling", "cpus", kWords, "LIST",
     "The CPUs to sample, such as 0-3,8 (default: all but isolated ones)",
     IntoSampling(SetWords, &SamplingFlags::cpus)},
    {"Sampling", "no-jvm-probes", kSwitch, "", "Set no uprobes for the pauses of JVMs",
     IntoSampling(SetSwitch, &SamplingFlags::no_jvm_probes)},
    {"Sampling", "max-depth", kOne, "N", "Frames to keep of a user stack (default: 1024)",
     IntoSampling(SetNumber, &SamplingFlags::max_depth)},
    {"Sampling", "max-dwarf", kOne, "SIZE", "Memory for lines and inlined calls (default: 16MiB)",
     IntoSampling(SetText, &SamplingFlags::max_dwarf)},
    {"Sampling", "label", kList, "NAME=VALUE", "A label for every sample",
     IntoSampling(SetLabels, &SamplingFlags::labels)},
    {"Sampling", "window", kOne, "DURATION", "How often a profile is closed (default: 10s)",
     Into(SetWindow, &AgentFlags::window)},
  };
}

std::vector<AgentOption> HowToServe() {
  constexpr auto kAccess = &AgentFlags::access;
  return {
    {"Options", "log-level", kOne, "LEVEL", "How much to say on stderr (default: info)",
     Into(SetLogLevel, &AgentFlags::log_level)},
    {"Options", "memory-limit", kOne, "SIZE", "Give up detail to stay within it (default: 128MiB, more from 32 CPUs)",
     Into(SetSize, &AgentFlags::memory_limit_bytes)},
    {"Options", "node-name", kOne, "NAME", "What this machine is called (default: its host name)",
     Into(SetText, &AgentFlags::node_name)},
    {"Access", "listen", kOne, "ADDR:PORT", "Where to serve HTTP (default: 127.0.0.1:7979)",
     Into(SetListen, &AgentFlags::listen)},
    {"Access", "token-file", kOne, "FILE", "Holds the token that clients must send",
     Into(SetText, kAccess, &AccessOptions::token_file)},
    {"Access", "insecure-no-token", kSwitch, "", "Answer anybody, without a token",
     Into(SetSwitch, kAccess, &AccessOptions::insecure_no_token)},
    {"Access", "tls-cert-file", kOne, "FILE", "Serve HTTPS with this certificate chain",
     Into(SetText, kAccess, &AccessOptions::tls_cert_file)},
    {"Access", "tls-key-file", kOne, "FILE", "The certificate's key",
     Into(SetText, kAccess, &AccessOptions::tls_key_file)},
    {"Peers", "peers", kWords, "URL,...", "Other agents to ask, as URLs or dns:NAME:PORT",
     Into(SetWords, &AgentFlags::peers, &PeerFlags::peers)},
    {"Peers", "peer-ca-file", kOne, "FILE", "The authority that signed their certificates",
     Into(SetText, &AgentFlags::peers, &PeerFlags::ca_file)},
    {"Kubernetes", "kubernetes", kSwitch, "", "Label processes with their pods, and time pods' starts",
     Into(SetSwitch, &AgentFlags::kubernetes, &KubernetesFlags::enabled)},
    {"Kubernetes", "kubeconfig", kOne, "FILE", "The same, without a pod's service account",
     Into(SetText, &AgentFlags::kubernetes, &KubernetesFlags::kubeconfig)},
    {"Kubernetes", "pod-label", kList, "KEY[=NAME]", "A label of pods to copy to their samples",
     Into(SetWords, &AgentFlags::kubernetes, &KubernetesFlags::pod_labels)},
  };
}

std::vector<AgentOption> WhereProfilesGo() {
  constexpr auto kHistory = &AgentFlags::history;
  constexpr auto kPush = &AgentFlags::push;
  constexpr auto kDefaults = &AgentFlags::store_defaults;
  return {
    {"History", "data-dir", kOne, "DIR", "Where to keep the history",
     Into(SetText, kHistory, &HistoryFlags::data_dir)},
    {"History", "retention", kOne, "DURATION", "How long to keep it (default: 24h)",
     Into(SetDuration, kHistory, &HistoryFlags::retention_ns)},
    {"History", "max-disk", kOne, "SIZE", "How much room it may take (default: 512MiB)",
     Into(SetSize, kHistory, &HistoryFlags::max_disk_bytes)},
    {"Reports", "report-every", kOne, "DURATION", "Write a report this often",
     Into(SetDuration, &AgentFlags::reporting, &ReportingFlags::every_ns)},
    {"Reports", "report-file", kOne, "FILE", "Keep the latest here, as text or .json (default: stdout)",
     Into(SetText, &AgentFlags::reporting, &ReportingFlags::file)},
    {"Push", "pyroscope", kList, "URL", "Send profiles to Pyroscope",
     Into(SetStores, kPush, &PushFlags::pyroscope)},
    {"Push", "parca", kList, "URL", "Send profiles to Parca, by HTTP or grpc[s]://",
     Into(SetStores, kPush, &PushFlags::parca)},
    {"Push", "otlp", kList, "URL", "Send profiles as OTLP, by HTTP or grpc[s]:// (experimental)",
     Into(SetStores, kPush, &PushFlags::otlp)},
    {"Push", "remote-write", kList, "URL", "Send metrics by Prometheus remote write",
     Into(SetStores, kPush, &PushFlags::remote_write)},
    {"Push", "push-ca-file", kOne, "FILE", "The authority that signed the stores' certificates",
     Into(SetText, kDefaults, &StoreOptions::ca_file)},
    {"Push", "push-token-file", kOne, "FILE", "Holds a bearer token for the stores",
     Into(SetText, kDefaults, &StoreOptions::bearer_token_file)},
    {"Push", "push-username", kOne, "NAME", "The user for basic authentication",
     Into(SetText, kDefaults, &StoreOptions::username)},
    {"Push", "push-password-file", kOne, "FILE", "Holds that user's password",
     Into(SetText, kDefaults, &StoreOptions::password_file)},
    {"Push", "push-tenant", kOne, "ID", "The tenant to push as",
     Into(SetText, kDefaults, &StoreOptions::tenant)},
    {"Push", "push-header", kPhrases, "NAME=VALUE", "A further header for each push",
     Into(SetHeaders, kDefaults, &StoreOptions::headers)},
    {"Push", "push-timeout", kOne, "DURATION", "How long one push may take (default: 10s)",
     Into(SetDuration, kPush, &PushFlags::timeout_ns)},
    {"Push", "push-queue-size", kOne, "SIZE", "How much may wait for each store (default: 16MiB)",
     Into(SetSize, kPush, &PushFlags::queue_bytes)},
    {"Push", "push-use-proxy", kSwitch, "", "Push through the proxy that the environment names",
     Into(SetSwitch, kPush, &PushFlags::use_proxy)},
  };
}
// clang-format on

}  // namespace

std::vector<AgentOption> AgentOptions() {
  std::vector<AgentOption> options;
  for (const auto& part : {WhatToProfile(), HowToServe(), WhereProfilesGo()}) {
    options.insert(options.end(), part.begin(), part.end());
  }
  return options;
}

}  // namespace everflame

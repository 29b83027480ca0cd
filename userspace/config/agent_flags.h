#pragma once

#include "exporters/push/store_client.h"
#include "userspace/base/clock.h"
#include "userspace/config/flags.h"
#include "userspace/kernel/cpus/cpu_list.h"
#include "userspace/net/server/access.h"

namespace everflame {

struct HistoryFlags {
  std::string data_dir;  // Empty if none was given.
  int64_t retention_ns = kSecond * 3600 * 24;
  int64_t max_disk_bytes = int64_t{512} << 20;
};

// What a store does not set itself is filled in from the --push-* options.
struct PushFlags {
  std::array<std::vector<StoreOptions>*, 4> All() {
    return {&pyroscope, &parca, &otlp, &remote_write};
  }

  std::vector<StoreOptions> pyroscope;
  std::vector<StoreOptions> parca;
  std::vector<StoreOptions> otlp;
  std::vector<StoreOptions> remote_write;
  int64_t timeout_ns = 10 * kSecond;
  int64_t queue_bytes = int64_t{16} << 20;  // For each store.
  bool use_proxy = false;
};

struct PeerFlags {
  std::vector<std::string> peers;  // Each a URL or dns:NAME:PORT.
  std::string ca_file;
};

struct KubernetesFlags {
  bool InUse() const { return enabled || !kubeconfig.empty(); }

  bool enabled = false;
  std::string kubeconfig;
  std::vector<std::string> pod_labels;  // Each KEY or KEY=NAME.
};

struct ReportingFlags {
  int64_t every_ns = 0;
  std::string file;
};

// The agent's options, merged from flags, the environment and the configuration file.
struct AgentFlags {
  TargetFlags target;
  SamplingFlags sampling{.frequency_hz = 19, .max_dwarf = "16MiB"};
  std::string listen = "127.0.0.1:7979";
  std::string window = "10s";
  std::string node_name;             // The host's name if none was given.
  std::vector<std::string> include;  // Selectors.
  std::vector<std::string> exclude;
  std::string log_level = "info";
  int64_t memory_limit_bytes = static_cast<int64_t>(DefaultMemoryLimitBytes(OnlineCpus().size()));
  AccessOptions access;
  HistoryFlags history;
  ReportingFlags reporting;
  PushFlags push;
  StoreOptions store_defaults;  // Already part of each store in `push`.
  PeerFlags peers;
  KubernetesFlags kubernetes;
};

}  // namespace everflame

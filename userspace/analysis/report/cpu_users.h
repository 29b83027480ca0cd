#pragma once

#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "userspace/analysis/report/threads.h"

namespace everflame::reporting {

// Who had the CPUs of each node, and under which quotas. It reads all samples, whatever the
// selector, since a finding does not depend on that.
class CpuUsers {
 public:
  struct Neighbours {
    StateSeconds by_service;
    double seconds = 0;
    double sibling_seconds = 0;  // The part of other processes of the same service and pod.
  };

  explicit CpuUsers(const Profile& profile);

  // The CPU time of the other processes of its node. Where the profile has moments, only of the
  // stretches in which the process was short of a CPU.
  Neighbours NeighboursOf(const ProcessDigest& process) const;

  // In cores: the one under which the process was throttled for longest.
  std::optional<double> QuotaOf(const ProcessDigest& process) const;

 private:
  using Key = std::pair<std::string, std::optional<int64_t>>;  // A process's name and its ID.
  struct User {
    std::string service;
    std::string pod;
    double cpu_seconds = 0;
    std::vector<const Profile::Sample*> running;  // Only those with moments.
    std::vector<const Profile::Sample*> queued;
    std::map<double, double> throttled_by_quota;
  };
  using Node = std::map<Key, User>;

  const Node& NodeOf(const ProcessDigest& process) const;
  const User& UserOf(const ProcessDigest& process) const;

  bool has_all_moments_;
  std::map<Profile::Agent, Node> nodes_;
};

}  // namespace everflame::reporting

#pragma once

#include <absl/container/flat_hash_map.h>

#include <array>
#include <map>

#include "userspace/profile/names.h"
#include "userspace/profile/profile.h"
#include "userspace/telemetry/runtime_usage.h"

namespace everflame {

constexpr std::array<std::string_view, 4> kTargetLabels = {names::kServiceName, names::kNamespace,
                                                           names::kPod, names::kContainer};
using TargetKey = std::array<std::string, kTargetLabels.size()>;

// What one service or container did in one window, which its ids and pointers refer to.
struct TargetUsage {
  using Seconds = absl::flat_hash_map<Profile::StringId, double>;

  double seconds = 0;  // Of all threads, on and off the CPU.
  Seconds by_state, by_syscall;
  Seconds cpu_by_activity, cpu_by_function;
  absl::flat_hash_map<int64_t, double> cpu_by_thread;
  std::vector<const RuntimeUsage*> runtimes;
};

std::map<TargetKey, TargetUsage> MeasureTargets(const Profile& window,
                                                std::span<const RuntimeUsage> runtimes);

}  // namespace everflame

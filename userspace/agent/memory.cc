#include "userspace/agent/memory.h"

#include <spdlog/spdlog.h>

#include "userspace/process/memory_limit.h"

namespace everflame {
namespace {

constexpr size_t kLeastMemoryLimitBytes = 64 << 20;

}  // namespace

absl::StatusOr<size_t> PlanMemoryLimit(const AgentFlags& flags) {
  const auto chosen = static_cast<size_t>(flags.memory_limit_bytes);
  if (chosen < kLeastMemoryLimitBytes) {
    return InvalidInput("--memory-limit is too small for the agent; give {}MiB or more",
                        kLeastMemoryLimitBytes >> 20);
  }
  const size_t limit = std::min(chosen, OwnCgroupMemoryLimit().value_or(chosen));
  // A limit of 64M in decimal units, or one rounded down to pages, will do.
  if (limit < kLeastMemoryLimitBytes / 16 * 15) {
    return Failure(
        "the agent's cgroup allows it only {} MiB of memory; raise that to {} MiB or more",
        limit >> 20, kLeastMemoryLimitBytes >> 20);
  }
  if (limit < chosen) spdlog::info("keeping to the cgroup's memory limit of {} MiB", limit >> 20);
  return limit;
}

AgentFlags WithPushQueuesFitted(AgentFlags flags, size_t limit_bytes) {
  PushFlags& push = flags.push;
  // In a cluster, each OTLP store has a second queue, for the traces of pods' starts.
  size_t queues = flags.kubernetes.InUse() ? push.otlp.size() : 0;
  for (const auto* stores : push.All()) queues += stores->size();
  const auto share = static_cast<int64_t>(limit_bytes / 4 / std::max<size_t>(queues, 1));
  if (queues != 0 && share < push.queue_bytes) {
    spdlog::info("the memory limit leaves {} KiB of --push-queue-size for each store", share >> 10);
    push.queue_bytes = share;
  }
  return flags;
}

MetricFamilies MemoryMetrics(const MemoryGovernor& governor) {
  MetricFamilies families = {
      Gauge("everflame_memory_limit_bytes", "The memory limit in force."),
      Gauge("everflame_memory_used_bytes", "Resident memory and BPF maps, as the limit counts.")};
  AddSeries(families[0], {}, static_cast<double>(governor.limit_bytes()));
  AddSeries(families[1], {}, static_cast<double>(governor.UsedBytes()));
  AddCounts(families,
            Counter("everflame_memory_sheds_total", "Times that something gave way to the limit."),
            "what", governor.sheds());
  return families;
}

}  // namespace everflame

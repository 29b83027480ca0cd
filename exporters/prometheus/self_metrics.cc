#include "exporters/prometheus/self_metrics.h"

#include <unistd.h>

#include <filesystem>

#include "userspace/base/clock.h"
#include "userspace/base/files.h"
#include "userspace/base/text.h"

namespace everflame {
namespace {

template <typename Number>
void AddValue(MetricFamilies& families, prometheus::MetricFamily family, Number value) {
  AddSeries(family, {}, static_cast<double>(value));
  families.push_back(std::move(family));
}

void AddProcessMetrics(MetricFamilies& families, int64_t start_unix_ns) {
  AddValue(families, Counter("process_cpu_seconds_total", "CPU time of the agent."),
           ToSeconds(ReadClockNs(CLOCK_PROCESS_CPUTIME_ID)));
  AddValue(families, Gauge("process_start_time_seconds", "When the agent started, as Unix time."),
           ToSeconds(start_unix_ns));

  const std::string pages = ReadFile("/proc/self/statm", 4096).value_or("");
  std::string_view fields = pages;
  const auto take_bytes = [&] {
    return ParseInteger<int64_t>(TakeWord(fields)).value_or(0) * sysconf(_SC_PAGESIZE);
  };
  AddValue(families, Gauge("process_virtual_memory_bytes", "Address space of the agent."),
           take_bytes());
  AddValue(families, Gauge("process_resident_memory_bytes", "Resident memory of the agent."),
           take_bytes());

  std::error_code ignored;
  AddValue(families, Gauge("process_open_fds", "Open file descriptors."),
           std::distance(std::filesystem::directory_iterator("/proc/self/fd", ignored), {}));
  AddValue(families, Gauge("process_max_fds", "Limit on file descriptors."), sysconf(_SC_OPEN_MAX));
}

}  // namespace

MetricFamilies SelfMetrics(const SessionStats& stats, int64_t start_unix_ns) {
  MetricFamilies families;
  AddValue(families, Counter("everflame_samples_taken_total", "Samples that the kernel took."),
           stats.taken);
  AddCounts(families,
            Counter("everflame_samples_total", "Samples in profiles, by how their walk ended."),
            "outcome", stats.samples);
  AddCounts(families,
            Counter("everflame_truncated_stacks_total", "Samples whose stack lacks its root."),
            "reason", stats.truncated);
  AddCounts(families, Counter("everflame_samples_lost_total", "Samples that are in no profile."),
            "reason", stats.lost);
  AddCounts(families,
            Counter("everflame_discarded_total", "Anything else that a limit or a fault dropped."),
            "reason", stats.discarded);
  AddValue(families, Gauge("everflame_tracked_threads", "Threads being profiled."), stats.threads);
  AddValue(families, Gauge("everflame_tracked_processes", "Processes being profiled."),
           stats.processes);
  AddValue(families,
           Gauge("everflame_excluded_processes", "Processes that the kernel skips by a selector."),
           stats.excluded_processes);
  AddValue(families,
           Counter("everflame_excluded_stacks_total",
                   "Stacks copied before their process was excluded, and dropped unread."),
           stats.excluded_stacks);
  AddValue(families, Gauge("everflame_sampling_frequency_hertz", "Current rate of on-CPU samples."),
           stats.frequency_hz);
  AddValue(families,
           Gauge("everflame_wait_threshold_seconds", "Waits shorter than this are being sampled."),
           ToSeconds(stats.wait_threshold_ns));
  if (stats.bpf_cpu_seconds) {
    AddValue(families,
             Counter("everflame_bpf_cpu_seconds_total", "Estimated CPU time of the BPF programs."),
             *stats.bpf_cpu_seconds);
  }
  AddProcessMetrics(families, start_unix_ns);
  return families;
}

}  // namespace everflame

#include "userspace/collector/session/budgets.h"

#include <algorithm>
#include <bit>

#include "userspace/base/clock.h"
#include "userspace/base/page.h"
#include "userspace/profile/names.h"

namespace everflame {
namespace {

constexpr size_t kMiB = 1 << 20;

size_t MemoryLimitOf(const SessionOptions& options) {
  return options.governor != nullptr ? options.governor->limit_bytes() : DefaultMemoryLimitBytes(1);
}

size_t TicksPerSecond(const SessionOptions& options, size_t cpus) {
  return options.cpu ? cpus * options.frequency_hz : 0;
}

// One thread reads all samples, at about 38,000 a second. On-CPU samples come first.
size_t WaitStacksPerSecond(const SessionOptions& options, size_t cpus, bool detailed) {
  constexpr size_t kSamplesPerSecond = 32'000;
  const size_t room =
      kSamplesPerSecond - std::min(kSamplesPerSecond, TicksPerSecond(options, cpus));
  return std::max<size_t>(detailed ? 2000 : 50, std::min((detailed ? 250 : 8) * cpus, room));
}

// Room for a quarter of a second of typical samples on every CPU, as far as memory allows.
size_t RingBytes(const SessionOptions& options, size_t cpus, size_t wait_stacks_per_second) {
  constexpr size_t kTypicalSampleBytes = 16 << 10;
  const size_t samples_per_second =
      TicksPerSecond(options, cpus) + (options.offcpu ? wait_stacks_per_second : 0);
  const size_t least = options.window_ns == 0 ? 32 * kMiB : 4 * kMiB;
  size_t most = (!options.is_capture ? 64 : cpus > 16 ? 16 : 4) * kMiB;
  if (options.window_ns != 0) {
    const size_t share = MemoryLimitOf(options) / (options.is_capture ? 16 : 8);
    most = std::clamp(std::bit_floor(share), least, most);
  }
  return std::clamp(std::bit_ceil(samples_per_second * kTypicalSampleBytes / 4), least, most);
}

// A buffer wakes the reader when it is a quarter full, so small ones cost time before events.
size_t MappingBufferBytes(const SessionOptions& options, size_t cpus) {
  const size_t all_bytes =
      options.window_ns == 0 ? 16 * kMiB : MemoryLimitOf(options) / (options.is_capture ? 64 : 32);
  return std::clamp(std::bit_floor(all_bytes / std::max<size_t>(cpus, 1)),
                    kSmallestMappingBufferBytes, kLargestMappingBufferBytes);
}

// Each takes two descriptors for each of its five or six probes.
size_t MaxProbedProcesses(size_t max_descriptors) {
  return std::min<size_t>(max_descriptors / 64, 256);
}

// A file can take three descriptors: itself, its debug file and its root.
size_t MaxOpenFiles(size_t cpus, size_t max_descriptors) {
  constexpr size_t kSessions = 5;  // With the captures. Each has a descriptor for each CPU.
  const size_t reserved = 128 + kSessions * cpus + 12 * MaxProbedProcesses(max_descriptors);
  return std::clamp<size_t>((std::max(max_descriptors, reserved) - reserved) / 3, 16, 4096);
}

// Together these exceed the limit, since few are spent at once. The governor sees to the sum.
void FitMemoryLimit(size_t limit_bytes, Budgets& budgets) {
  RecorderOptions& recorder = budgets.recorder;
  recorder.max_rule_bytes = limit_bytes / 8;
  recorder.max_idle_samples = limit_bytes / (32 << 10);
  recorder.max_undecided_bytes = limit_bytes / 16;
  recorder.runtime_options.max_cache_bytes = limit_bytes / 16 * 3;
  recorder.runtime_options.max_names_bytes = limit_bytes / 8;
  recorder.runtime_options.max_read_bytes = 2 * kMiB;
  budgets.profile.symbolizer_limits.max_names_bytes = limit_bytes / 8;
  budgets.max_pending_bytes = limit_bytes / 16;
  budgets.max_queued_bytes = limit_bytes / 8;
}

// Several captures may run beside the continuous session, which must not go short of anything.
void FitCapture(Budgets& budgets) {
  RecorderOptions& recorder = budgets.recorder;
  recorder.max_open_files = std::max<size_t>(16, recorder.max_open_files / 4);
  size_t& max_probed = recorder.runtime_options.max_probed_processes;
  max_probed = std::max<size_t>(2, max_probed / 8);
  recorder.max_rule_bytes /= 2;
  budgets.profile.symbolizer_limits.max_names_bytes /= 2;
  budgets.profile.symbolizer_limits.max_open_bytes = kMiB;  // DWARF is dropped after each use.
  budgets.max_queued_bytes /= 2;
  budgets.measure_bpf_cost = false;
}

}  // namespace

size_t BufferBytes(const SessionOptions& options, size_t cpus) {
  const KernelOptions kernel = PlanBudgets(options, cpus, /*max_descriptors=*/0).kernel;
  return kernel.ring_bytes + cpus * (PageBytes() + kernel.mapping_buffer_bytes);
}

Budgets PlanBudgets(const SessionOptions& options, size_t cpus, size_t max_descriptors) {
  const bool continuous = options.window_ns != 0;
  const bool detailed = !continuous || options.is_capture;
  const int allocations_per_second = detailed ? 1000 : 200;
  Budgets budgets;
  const size_t wait_stacks_per_second = WaitStacksPerSecond(options, cpus, detailed);
  budgets.wait_stacks_per_second = static_cast<double>(wait_stacks_per_second);
  budgets.rates = {.cpu_period_ns = options.cpu ? kSecond / options.frequency_hz : 0,
                   .wait_threshold_ns = options.offcpu ? kMillisecond : 0};
  budgets.kernel = {
      .target = options.target,
      .sample_cpu = options.cpu,
      .track_waits = options.offcpu,
      .probe_pauses = options.probe_pauses,
      .allocations_per_second = options.alloc ? allocations_per_second : 0,
      .selects_processes = !options.rules.empty(),
      .children_inherit_exclusion = !options.rules.empty() && !options.rules.Mention(names::kPid),
      .reports_cgroups = options.rules.pods() != nullptr,
      .frequency_hz = options.frequency_hz,
      .cpus = options.cpus,
      .ring_bytes = RingBytes(options, cpus, wait_stacks_per_second),
      .mapping_buffer_bytes = MappingBufferBytes(options, cpus)};
  budgets.recorder = {
      .max_depth = options.max_depth,
      .max_open_files = MaxOpenFiles(cpus, max_descriptors),
      .max_rule_bytes = 128 * kMiB,
      .keeps_all_moments = detailed,
      .runtimes = options.runtimes,
      .runtime_options = {.probe_pauses = options.probe_pauses,
                          .sample_allocations = options.alloc,
                          .max_probed_processes = MaxProbedProcesses(max_descriptors),
                          .max_cache_bytes = 256 * kMiB,
                          .max_names_bytes = 128 * kMiB,
                          .max_read_bytes = 64 * kMiB},
      .rules = options.rules,
      .awaits_program_names = detailed};
  budgets.profile = {.types = SampleTypes(options),
                     .label_types = LabelTypes(options),
                     .period_ns = budgets.rates.cpu_period_ns,
                     .labels = options.labels,
                     .own_programs = Programs::Names(),
                     .symbolizer_limits = {.max_dwarf_bytes = options.max_dwarf_bytes,
                                           .max_open_bytes = options.max_dwarf_bytes,
                                           .max_names_bytes = 256 * kMiB,
                                           .governor = options.governor},
                     .name_generated_code_late = !continuous,
                     .has_all_moments = detailed};
  budgets.drain = detailed ? DrainIntervals{10 * kMillisecond, 10 * kMillisecond, kSecond / 2}
                           : DrainIntervals{100 * kMillisecond, 250 * kMillisecond, 2 * kSecond};
  budgets.anticipates_exits = !continuous;
  budgets.measure_bpf_cost = continuous;
  budgets.max_pending_bytes = 32 * kMiB;
  budgets.max_queued_bytes = 512 * kMiB;
  if (continuous) FitMemoryLimit(MemoryLimitOf(options), budgets);
  if (options.is_capture) FitCapture(budgets);
  return budgets;
}

}  // namespace everflame

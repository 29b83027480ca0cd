#include "exporters/prometheus/target_usage.h"

#include <algorithm>

#include "exporters/prometheus/exposition.h"
#include "userspace/base/clock.h"

namespace everflame {
namespace {

// What metrics need of one label set. It is worked out once, however many samples share it.
struct Attribution {
  std::array<Profile::StringId, kTargetLabels.size()> target{};
  Profile::StringId state = 0;
  Profile::StringId activity = 0;
  Profile::StringId syscall = 0;
  int64_t tid = 0;
  TargetUsage* usage = nullptr;
};

Attribution Attribute(const Profile& window, const Profile::LabelSet& labels) {
  Attribution found;
  for (const Profile::Label& label : labels) {
    const std::string_view key = window.strings[label.key];
    if (key == names::kState) found.state = label.text;
    if (key == names::kActivity) found.activity = label.text;
    if (key == names::kSyscall) found.syscall = label.text;
    if (key == names::kTid) found.tid = label.number;
    for (size_t i = 0; i < kTargetLabels.size(); ++i) {
      if (key == kTargetLabels[i]) found.target[i] = label.text;
    }
  }
  return found;
}

void AddTime(const Profile& window, const Profile::Stack& stack, const Attribution& to,
             double cpu_seconds, double seconds) {
  if (seconds <= 0) return;
  TargetUsage& usage = *to.usage;
  usage.seconds += seconds;
  usage.by_state[to.state] += seconds;
  if (to.syscall != 0) usage.by_syscall[to.syscall] += seconds;
  if (cpu_seconds <= 0) return;
  usage.cpu_by_activity[to.activity] += cpu_seconds;
  if (to.tid != 0) usage.cpu_by_thread[to.tid] += cpu_seconds;  // A pool of threads has none.
  if (stack.empty()) return;
  const Profile::Line& leaf = window.locations[stack.front()].lines.front();
  usage.cpu_by_function[window.functions[leaf.function].name] += cpu_seconds;
}

TargetKey KeyOf(const RuntimeUsage& runtime) {
  TargetKey key;
  std::ranges::transform(kTargetLabels, key.begin(), [&](std::string_view label) {
    const auto value = runtime.labels.find(std::string(label));
    return value == runtime.labels.end() ? "" : PrintableLabel(value->second);
  });
  return key;
}

}  // namespace

std::map<TargetKey, TargetUsage> MeasureTargets(const Profile& window,
                                                std::span<const RuntimeUsage> runtimes) {
  const std::optional<size_t> cpu = window.FindType(names::kCpu);
  const std::optional<size_t> offcpu = window.FindType(names::kOffCpu);
  std::map<TargetKey, TargetUsage> usages;
  absl::flat_hash_map<decltype(Attribution::target), TargetUsage*> usages_by_ids;
  std::vector<Attribution> attributions(window.label_sets.size());
  for (const Profile::Sample& sample : window.samples) {
    Attribution& to = attributions[sample.labels];
    if (to.usage == nullptr) {
      to = Attribute(window, window.label_sets[sample.labels]);
      TargetUsage*& usage = usages_by_ids[to.target];
      if (usage == nullptr) {
        TargetKey key;
        for (size_t i = 0; i < key.size(); ++i)
          key[i] = PrintableLabel(window.strings[to.target[i]]);
        usage = &usages[key];
      }
      to.usage = usage;
    }
    const double cpu_seconds = cpu ? ToSeconds(sample.values[*cpu]) : 0;
    AddTime(window, window.stacks[sample.stack], to, cpu_seconds,
            cpu_seconds + (offcpu ? ToSeconds(sample.values[*offcpu]) : 0));
  }
  for (const RuntimeUsage& runtime : runtimes) usages[KeyOf(runtime)].runtimes.push_back(&runtime);
  return usages;
}

}  // namespace everflame

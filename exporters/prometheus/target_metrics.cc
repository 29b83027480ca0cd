#include "exporters/prometheus/target_metrics.h"

#include <absl/container/flat_hash_map.h>
#include <prometheus/text_serializer.h>

#include <algorithm>
#include <array>

#include "userspace/base/clock.h"
#include "userspace/base/text.h"
#include "userspace/profile/names.h"

namespace everflame {
namespace {

constexpr std::array<std::string_view, 4> kTargetLabels = {names::kServiceName, "namespace", "pod",
                                                           "container"};
constexpr const char* kOtherValue = "[other]";
constexpr size_t kMaxFunctionLabelBytes = 200;

MetricLabels LabelsFor(const std::vector<std::string>& key) {
  MetricLabels labels;
  for (size_t i = 0; i < key.size(); ++i) {
    if (!key[i].empty()) labels.push_back({std::string(kTargetLabels.at(i)), key[i]});
  }
  return labels;
}

MetricLabels With(MetricLabels labels, std::string_view name, const std::string& value) {
  labels.push_back({std::string(name), value});
  return labels;
}

}  // namespace

struct TargetMetrics::Usage {
  Seconds by_state, by_activity, by_syscall;
  absl::flat_hash_map<Profile::StringId, double> by_function;
  absl::flat_hash_map<std::string, double> by_thread;
};

std::map<TargetMetrics::Key, TargetMetrics::Usage> TargetMetrics::Measure(
    const Profile& window) const {
  const std::optional<size_t> cpu = window.FindType(names::kCpu);
  const std::optional<size_t> offcpu = window.FindType(names::kOffCpu);
  std::map<Key, Usage> usages;
  size_t new_targets = 0;
  for (const Profile::Sample& sample : window.samples) {
    Key key;
    for (const std::string_view label : kTargetLabels)
      key.push_back(window.LabelValue(sample, label));
    if (!usages.contains(key) && !targets_.contains(key) &&
        targets_.size() + new_targets++ >= limits_.targets) {
      key = {kOtherValue};
    }
    Usage& usage = usages[key];

    const double cpu_seconds = cpu ? ToSeconds(sample.values[*cpu]) : 0;
    const double seconds = cpu_seconds + (offcpu ? ToSeconds(sample.values[*offcpu]) : 0);
    if (seconds == 0) continue;
    usage.by_state[window.LabelValue(sample, names::kState)] += seconds;
    if (const std::string syscall = window.LabelValue(sample, names::kSyscall); !syscall.empty()) {
      usage.by_syscall[syscall] += seconds;
    }
    const Profile::Stack& stack = window.stacks[sample.stack];
    if (cpu_seconds == 0 || stack.empty()) continue;
    usage.by_activity[window.LabelValue(sample, names::kActivity)] += cpu_seconds;
    usage.by_thread[window.LabelValue(sample, names::kTid)] += cpu_seconds;
    const Profile::Line& leaf = window.locations[stack.front()].lines.front();
    usage.by_function[window.functions[leaf.function].name] += cpu_seconds;
  }
  return usages;
}

void TargetMetrics::BookFunctions(const Profile& window, const Usage& usage, Totals& totals) const {
  constexpr double kFade = 0.8;
  for (auto& [name, function] : totals.functions) function.recent_seconds *= kFade;
  std::vector<std::pair<double, std::string>> newcomers;
  for (const auto& [name_id, seconds] : usage.by_function) {
    std::string name = ToValidUtf8(window.strings[name_id].substr(0, kMaxFunctionLabelBytes));
    if (const auto known = totals.functions.find(name); known != totals.functions.end()) {
      known->second.seconds += seconds;
      known->second.recent_seconds += seconds;
    } else {
      newcomers.emplace_back(seconds, std::move(name));
    }
  }
  // One window must outweigh a function's whole recent past, so that series seldom come and go.
  std::ranges::sort(newcomers, std::greater());
  for (const auto& [seconds, name] : newcomers) {
    if (totals.functions.size() >= limits_.functions) {
      const auto coldest = std::ranges::min_element(
          totals.functions, {}, [](const auto& item) { return item.second.recent_seconds; });
      if (coldest == totals.functions.end() || coldest->second.recent_seconds >= seconds) return;
      totals.functions.erase(coldest);
    }
    totals.functions[name] = {.seconds = seconds, .recent_seconds = seconds};
  }
}

void TargetMetrics::Book(const Profile& window, const Usage& usage, Totals& totals) const {
  totals.idle_ns = 0;
  for (const auto& [state, seconds] : usage.by_state) totals.by_state[state] += seconds;
  for (const auto& [activity, seconds] : usage.by_activity) totals.by_activity[activity] += seconds;

  std::vector<std::pair<double, std::string>> syscalls;
  for (const auto& [syscall, seconds] : usage.by_syscall) syscalls.emplace_back(seconds, syscall);
  std::ranges::sort(syscalls, std::greater());
  for (const auto& [seconds, syscall] : syscalls) {
    const bool fits =
        totals.by_syscall.contains(syscall) || totals.by_syscall.size() < limits_.syscalls;
    totals.by_syscall[fits ? syscall : kOtherValue] += seconds;
  }

  for (const auto& [thread, seconds] : usage.by_thread) {
    const double ratio = seconds / ToSeconds(std::max<int64_t>(window.duration_ns, 1));
    totals.busiest_thread_ratio = std::clamp(ratio, totals.busiest_thread_ratio, 1.0);
  }
  BookFunctions(window, usage, totals);
}

void TargetMetrics::BookJvms(const Profile& window) {
  for (const JvmUsage& usage : window.jvm_usage) {
    Key key;
    for (const std::string_view label : kTargetLabels) {
      const auto value = usage.labels.find(std::string(label));
      key.push_back(value == usage.labels.end() ? "" : ToValidUtf8(value->second));
    }
    if (!targets_.contains(key) && targets_.size() >= limits_.targets) key = {kOtherValue};
    Totals& totals = targets_[key];
    totals.idle_ns = 0;
    totals.jvms.Add(usage);
  }
}

void TargetMetrics::Consume(std::shared_ptr<const Profile> window) {
  for (auto& [key, totals] : targets_) {
    totals.idle_ns += window->duration_ns;
    totals.busiest_thread_ratio = 0;
    totals.jvms.BeginWindow();
  }
  for (const auto& [key, usage] : Measure(*window)) Book(*window, usage, targets_[key]);
  BookJvms(*window);
  std::erase_if(targets_,
                [&](const auto& item) { return item.second.idle_ns > limits_.expiry_ns; });
  Publish();
}

void TargetMetrics::Publish() {
  auto states = Counter("everflame_thread_state_seconds_total", "Time of all threads, by state.");
  auto cpu = Counter("everflame_cpu_seconds_total", "CPU time, by what the thread works on.");
  auto syscalls =
      Counter("everflame_syscall_seconds_total", "Time in system calls, on or off the CPU.");
  auto functions =
      Counter("everflame_function_cpu_seconds_total", "Self CPU time of the hottest functions.");
  auto busiest = Gauge("everflame_busiest_thread_cpu_ratio",
                       "Share of the last window that the busiest thread spent on a CPU.");
  MetricFamilies jvms = JvmMetrics::Families();
  for (const auto& [key, totals] : targets_) {
    const MetricLabels target = LabelsFor(key);
    const auto add_all = [&](prometheus::MetricFamily& family, std::string_view label,
                             const Seconds& all) {
      for (const auto& [value, seconds] : all)
        AddSeries(family, With(target, label, value), seconds);
    };
    add_all(states, names::kState, totals.by_state);
    add_all(cpu, names::kActivity, totals.by_activity);
    add_all(syscalls, names::kSyscall, totals.by_syscall);
    for (const auto& [name, function] : totals.functions) {
      AddSeries(functions, With(target, "function", name), function.seconds);
    }
    AddSeries(busiest, target, totals.busiest_thread_ratio);
    totals.jvms.AddTo(jvms, target);
  }

  auto snapshot = std::make_shared<Snapshot>();
  for (auto* family : {&states, &cpu, &syscalls, &functions, &busiest}) {
    snapshot->families.push_back(std::move(*family));
  }
  for (auto& family : jvms) {
    if (!family.metric.empty()) snapshot->families.push_back(std::move(family));
  }
  snapshot->text = SerializeMetrics(snapshot->families);
  const std::lock_guard lock(mutex_);
  snapshot_ = std::move(snapshot);
}

std::shared_ptr<const TargetMetrics::Snapshot> TargetMetrics::snapshot() const {
  const std::lock_guard lock(mutex_);
  return snapshot_;
}

std::string SerializeMetrics(const MetricFamilies& families) {
  return prometheus::TextSerializer().Serialize(families);
}

}  // namespace everflame

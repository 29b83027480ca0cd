#include "exporters/prometheus/target_metrics.h"

#include <fmt/format.h>

#include <algorithm>

#include "userspace/base/clock.h"
#include "userspace/base/lru.h"
#include "userspace/base/text.h"

namespace everflame {
namespace {

constexpr const char* kOtherValue = "[other]";
constexpr size_t kMaxNameLabelBytes = 200;

TargetKey OtherTargets() { return {kOtherValue}; }

MetricLabels LabelsFor(const TargetKey& key) {
  MetricLabels labels;
  for (size_t i = 0; i < key.size(); ++i) {
    if (i == 0 || !key[i].empty()) labels.push_back({std::string(kTargetLabels[i]), key[i]});
  }
  return labels;
}

std::vector<HotCounters::Amount> ByName(const Profile& window, const TargetUsage::Seconds& all) {
  std::vector<HotCounters::Amount> amounts;
  amounts.reserve(all.size());
  for (const auto& [name, seconds] : all) {
    std::string label = PrintableLabel(Utf8Prefix(window.strings[name], kMaxNameLabelBytes));
    amounts.push_back({std::move(label), seconds});
  }
  return amounts;
}

// The lines of one metric. As MetricFamilies, a full node's series would take several times the
// memory and the time.
class FamilyText {
 public:
  FamilyText(std::string_view name, std::string_view type, std::string_view help)
      : name_(name), text_(fmt::format("# HELP {0} {1}\n# TYPE {0} {2}\n", name, help, type)) {}

  void Add(std::string_view labels, double value) {
    fmt::format_to(std::back_inserter(text_), "{}{{{}}} {}\n", name_, labels, value);
  }
  void Add(std::string_view target, std::string_view label, std::string_view text, double value) {
    Add(fmt::format("{},{}", target, LabelText(label, text)), value);
  }

  const std::string& text() const { return text_; }

 private:
  std::string_view name_;
  std::string text_;
};

std::string JoinLabels(const MetricLabels& labels) {
  std::string text;
  for (const auto& [name, value] : labels)
    text += (text.empty() ? "" : ",") + LabelText(name, value);
  return text;
}

}  // namespace

void TargetMetrics::Totals::BeginWindow(int64_t duration_ns) {
  idle_ns += duration_ns;
  busiest_thread_ratio = 0;
  syscalls.BeginWindow();
  functions.BeginWindow();
  runtimes.BeginWindow();
}

void TargetMetrics::AddUsage(const std::vector<RuntimeUsage>& usage) {
  for (const RuntimeUsage& process : usage) AppendUsage(process, usage_);
}

void TargetMetrics::Consume(std::shared_ptr<const Profile> window) {
  for (auto& [key, totals] : targets_) totals.BeginWindow(window->duration_ns);
  const std::vector<RuntimeUsage> usage = std::exchange(usage_, {});
  const std::map<TargetKey, TargetUsage> active = MeasureTargets(*window, usage);
  std::vector<const std::pair<const TargetKey, TargetUsage>*> newcomers;
  for (const auto& target : active) {
    if (const auto known = targets_.find(target.first); known != targets_.end()) {
      Book(*window, target.second, known->second);
    } else {
      newcomers.push_back(&target);
    }
  }
  std::erase_if(targets_,
                [&](const auto& item) { return item.second.idle_ns > limits_.expiry_ns; });

  MakeRoom(newcomers.size(), active);
  // A service lasts the whole window, and so goes before a crowd of short-lived processes.
  std::ranges::sort(newcomers, std::greater(), [](auto* target) { return target->second.seconds; });
  for (const auto* target : newcomers) {
    Book(*window, target->second, targets_[FreePlaces() > 0 ? target->first : OtherTargets()]);
  }

  auto snapshot = std::make_shared<const Snapshot>(Render());
  const std::lock_guard lock(mutex_);
  snapshot_ = std::move(snapshot);
}

size_t TargetMetrics::FreePlaces() const {
  return limits_.targets - (targets_.size() - targets_.count(OtherTargets()));
}

// Ends the series of the targets that have been idle longest, ahead of their expiry.
void TargetMetrics::MakeRoom(size_t newcomers, const std::map<TargetKey, TargetUsage>& active) {
  if (newcomers <= FreePlaces()) return;
  const auto last_use = [](const auto& target) { return -target.second.idle_ns; };
  for (const auto* target : LeastRecentlyUsed(targets_, last_use)) {
    if (active.contains(target->first) || target->first == OtherTargets()) continue;
    targets_.erase(targets_.find(target->first));
    ++evicted_targets_;
    if (newcomers <= FreePlaces()) return;
  }
}

void TargetMetrics::Book(const Profile& window, const TargetUsage& usage, Totals& totals) const {
  totals.idle_ns = 0;
  for (const auto& [state, seconds] : usage.by_state) {
    totals.by_state[window.strings[state]] += seconds;
  }
  for (const auto& [activity, seconds] : usage.cpu_by_activity) {
    totals.by_activity[window.strings[activity]] += seconds;
  }
  totals.other_syscall_seconds +=
      totals.syscalls.Add(ByName(window, usage.by_syscall), limits_.syscalls);
  totals.functions.Add(ByName(window, usage.cpu_by_function), limits_.functions);
  for (const auto& [thread, seconds] : usage.cpu_by_thread) {
    const double ratio = seconds / ToSeconds(std::max<int64_t>(window.duration_ns, 1));
    totals.busiest_thread_ratio = std::clamp(ratio, totals.busiest_thread_ratio, 1.0);
  }
  for (const RuntimeUsage* process : usage.runtimes) totals.runtimes.Add(*process);
}

TargetMetrics::Snapshot TargetMetrics::Render() const {
  FamilyText states("everflame_thread_state_seconds_total", "counter",
                    "Time of all threads, by state.");
  FamilyText cpu("everflame_cpu_seconds_total", "counter",
                 "CPU time, by what the thread works on.");
  FamilyText syscalls("everflame_syscall_seconds_total", "counter",
                      "Time in system calls, on or off the CPU.");
  FamilyText functions("everflame_function_cpu_seconds_total", "counter",
                       "Self CPU time of the hottest functions.");
  FamilyText busiest("everflame_busiest_thread_cpu_ratio", "gauge",
                     "Share of the last window that the busiest thread spent on a CPU.");
  RuntimeMetrics::FamiliesByName runtimes;
  for (const auto& [key, totals] : targets_) {
    const MetricLabels labels = LabelsFor(key);
    const std::string target = JoinLabels(labels);
    for (const auto& [state, seconds] : totals.by_state) {
      states.Add(target, names::kState, state, seconds);
    }
    for (const auto& [activity, seconds] : totals.by_activity) {
      cpu.Add(target, names::kActivity, activity, seconds);
    }
    for (const HotCounters::Entry& syscall : totals.syscalls.entries()) {
      syscalls.Add(target, names::kSyscall, syscall.name, syscall.seconds);
    }
    if (totals.other_syscall_seconds > 0) {
      syscalls.Add(target, names::kSyscall, kOtherValue, totals.other_syscall_seconds);
    }
    for (const HotCounters::Entry& function : totals.functions.entries()) {
      functions.Add(target, "function", function.name, function.seconds);
    }
    busiest.Add(target, totals.busiest_thread_ratio);
    totals.runtimes.AddTo(runtimes, labels);
  }
  MetricFamilies rest;
  for (auto& [name, family] : runtimes) rest.push_back(std::move(family));
  rest.push_back(Counter("everflame_evicted_targets_total",
                         "Idle targets whose series were ended early to make room for new ones."));
  AddSeries(rest.back(), {}, static_cast<double>(evicted_targets_));
  return {.text = fmt::format("{}{}{}{}{}{}", states.text(), cpu.text(), syscalls.text(),
                              busiest.text(), SerializeMetrics(rest), functions.text()),
          .function_bytes = functions.text().size()};
}

std::shared_ptr<const TargetMetrics::Snapshot> TargetMetrics::snapshot() const {
  const std::lock_guard lock(mutex_);
  return snapshot_;
}

}  // namespace everflame

#include "userspace/analysis/report/threads.h"

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>
#include <absl/strings/ascii.h>
#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <tuple>

#include "userspace/analysis/sample_units.h"
#include "userspace/base/text.h"
#include "userspace/profile/names.h"
#include "userspace/profile/pool_name.h"

namespace everflame::reporting {
namespace {

Activity ActivityOf(const SampleLabels& labels, const StackFacts& facts) {
  if (labels.activity == activities::kGc) return Activity::kGc;
  if (labels.activity == activities::kJit) return Activity::kJit;
  return labels.activity == activities::kVm ? Activity::kVm : facts.activity;
}

bool NamesOneThread(const SampleLabels& labels) {
  return labels.tid || (!labels.thread.empty() && labels.thread != "[other]" &&
                        labels.thread.find('*') == std::string_view::npos);
}

double SumOfStates(const StateSeconds& states) {
  double sum = 0;
  for (const auto& [state, seconds] : states) sum += seconds;
  return sum;
}

// Collects the samples of one process.
class ProcessDigester {
 public:
  ProcessDigester(const Profile& profile, const Columns& columns, const StackReader& stacks,
                  const std::vector<SampleLabels>& labels)
      : profile_(profile), columns_(columns), stacks_(stacks), labels_(labels) {}

  ProcessDigest Digest(const std::vector<const Profile::Sample*>& samples) && {
    // A JVM is named after its main class only once that is known.
    const auto named = std::ranges::find_if(samples, [&](const Profile::Sample* sample) {
      return labels_[sample->labels].service_name != labels_[sample->labels].process;
    });
    Identify((named == samples.end() ? samples[0] : *named)->labels);
    for (const Profile::Sample* sample : samples) Add(*sample);
    CountMembers();
    FinishThreads();
    FinishGroups();
    return std::move(process_);
  }

 private:
  struct Place {
    size_t thread = 0;
    size_t group = 0;
  };

  void Identify(Profile::Id label_set) {
    const SampleLabels& labels = labels_[label_set];
    // Of several agents with one node name, the first is the one without the label `peer`.
    const auto twin = profile_.recorded_ns.upper_bound({.node = std::string(labels.node)});
    const bool is_first_twin = labels.peer.empty() && twin != profile_.recorded_ns.end() &&
                               twin->first.node == labels.node;
    process_.conditions = Condition(names::kNode, labels.node) +
                          (is_first_twin ? R"(peer="",)" : Condition(names::kPeer, labels.peer)) +
                          Condition(names::kProcess, labels.process) +
                          Condition(names::kPid, labels.pid ? std::to_string(*labels.pid) : "");
    process_.times = {.process = std::string(labels.process),
                      .pid = labels.pid,
                      .node = std::string(labels.node),
                      .service_name = std::string(labels.service_name),
                      .pod = std::string(labels.pod),
                      .selector = SelectorOf(process_.conditions)};
    process_.peer = labels.peer;
    process_.runtime = labels.runtime;
    process_.id = {labels.node, labels.peer, labels.pid.value_or(0)};
    process_.period_seconds = std::max(
        0.0, static_cast<double>(profile_.RecordedNs(profile_.label_sets[label_set])) / 1e9);
    process_.records_cpu = columns_.cpu.has_value();
    process_.records_allocations = columns_.allocated.has_value();
  }

  Place PlaceOf(Profile::Id label_set) {
    const auto [known, is_new] = places_.try_emplace(label_set);
    if (!is_new) return known->second;
    const SampleLabels& labels = labels_[label_set];
    const size_t thread =
        thread_ids_.try_emplace({labels.tid, labels.tid ? "" : labels.thread}, thread_ids_.size())
            .first->second;
    if (thread == process_.threads.size()) {
      process_.threads.push_back(
          {.name = labels.thread, .tid = labels.tid, .pooled = !NamesOneThread(labels)});
      seconds_by_name_.emplace_back();
    }
    const auto [group, is_new_group] =
        group_ids_.try_emplace(PoolName(labels.thread), group_ids_.size());
    if (is_new_group) process_.times.groups.push_back({.name = group->first});
    return known->second = {thread, group->second};
  }

  void Add(const Profile::Sample& sample) {
    const SampleLabels& labels = labels_[sample.labels];
    if (columns_.allocated && sample.values[*columns_.allocated] > 0) {
      process_.allocations.push_back({sample.stack, labels.allocated_type,
                                      static_cast<double>(sample.values[*columns_.allocated]),
                                      labels.selected});
    }
    const auto seconds_in = [&](const std::optional<Columns::Time>& column) {
      return column ? static_cast<double>(sample.values[column->index]) * column->seconds_each : 0;
    };
    if (const double seconds = seconds_in(columns_.cpu); seconds > 0) {
      AddTime(sample, states::kRunning, seconds, /*idle=*/false);
    }
    if (const double seconds = seconds_in(columns_.offcpu); seconds > 0) {
      AddTime(
          sample,
          labels.state.empty() || labels.state == states::kRunning ? states::kOther : labels.state,
          seconds, labels.idle == "true");
      if (labels.syscall == "wait4" || labels.syscall == "waitid")
        process_.child_wait_seconds += seconds;
    }
  }

  void AddTime(const Profile::Sample& sample, std::string_view state, double seconds, bool idle) {
    const SampleLabels& labels = labels_[sample.labels];
    const Place place = PlaceOf(sample.labels);
    ThreadDigest& thread = process_.threads[place.thread];
    GroupTimes& group = process_.times.groups[place.group];
    thread.life_seconds += seconds;
    seconds_by_place_[{place.thread, place.group}] += seconds;
    // A worker is better known by its task than by the name under which it waits for the next.
    seconds_by_name_[place.thread][labels.thread] += idle ? seconds / 10 : seconds;
    if (labels.selected) {
      (idle ? group.idle_seconds : group.state_seconds[std::string(state)]) += seconds;
      selected_places_.emplace(place.thread, place.group);
      selected_threads_.insert(place.thread);
    }
    if (idle) return;
    if (state == states::kRunning) thread.running_seconds += seconds;
    if (state == states::kRunQueue || state == states::kThrottled)
      thread.runqueue_seconds += seconds;
    thread.stretches.push_back({sample.stack, ActivityOf(labels, stacks_.Facts(sample.stack)),
                                state, labels.syscall, seconds, labels.selected, labels.holder_tid,
                                labels.deadlock == "true", labels.lock, labels.holder});
    thread.stretches.back().was_served = !labels.waker.empty() && !labels.waker.starts_with('[') &&
                                         (!profile_.has_all_moments || sample.moments.size() > 2);
  }

  // A thread that only began under its parent's name is no member of its parent's group.
  void CountMembers() {
    for (const auto& [place, seconds] : seconds_by_place_) {
      if (!selected_places_.contains(place)) continue;
      const ThreadDigest& thread = process_.threads[place.first];
      if (thread.pooled) {
        process_.times.groups[place.second].threads += ThreadsInPool(seconds);
      } else if (seconds >= thread.life_seconds / 4) {
        ++process_.times.groups[place.second].threads;
      }
    }
  }

  void FinishThreads() {
    const double period = process_.period_seconds;
    bool any_pooled = false;
    for (size_t i = 0; i < process_.threads.size(); ++i) {
      ThreadDigest& thread = process_.threads[i];
      const auto& by_name = seconds_by_name_[i];
      const auto most = std::ranges::max_element(by_name, {}, [](auto& row) { return row.second; });
      if (most != by_name.end()) thread.name = most->first;
      const auto longest = std::ranges::max_element(thread.stretches, {}, &Stretch::seconds);
      if (longest != thread.stretches.end()) thread.activity = longest->activity;
      // As when recordings that were made side by side are merged.
      thread.pooled |= period > 0 && thread.life_seconds > 1.5 * period;
      any_pooled |= thread.pooled;
      if (!columns_.offcpu || !columns_.cpu) thread.life_seconds = period;
      process_.running_seconds += thread.running_seconds;
      process_.runqueue_seconds += thread.runqueue_seconds;
      process_.span_seconds = std::max(process_.span_seconds, thread.life_seconds);
    }
    if (period > 0) {
      process_.span_seconds =
          process_.threads.empty() ? period : std::min(process_.span_seconds, period);
    } else if (any_pooled) {
      process_.span_seconds = 0;
    }
    for (const size_t index : selected_threads_) {
      const ThreadDigest& thread = process_.threads[index];
      process_.times.threads += thread.pooled ? ThreadsInPool(thread.life_seconds) : 1;
    }
  }

  // On average. Only a whole life, on and off the CPU, tells.
  int64_t ThreadsInPool(double seconds) const {
    if (!columns_.cpu || !columns_.offcpu || process_.period_seconds == 0) return 0;
    constexpr double kMostThreads = 1e9;
    return std::llround(std::min(seconds / process_.period_seconds, kMostThreads));
  }

  void FinishGroups() {
    ProcessTimes& times = process_.times;
    for (GroupTimes& group : times.groups) {
      group.selector = SelectorOf(process_.conditions + Condition(names::kThread, group.name));
      for (const auto& [state, seconds] : group.state_seconds)
        times.state_seconds[state] += seconds;
      times.idle_seconds += group.idle_seconds;
    }
    std::erase_if(times.groups, [](const GroupTimes& group) {
      return group.name.empty() || (group.state_seconds.empty() && group.idle_seconds == 0);
    });
    std::ranges::sort(times.groups, std::greater(), [](const GroupTimes& group) {
      return std::pair(SumOfStates(group.state_seconds), group.idle_seconds);
    });
  }

  const Profile& profile_;
  const Columns& columns_;
  const StackReader& stacks_;
  const std::vector<SampleLabels>& labels_;

  ProcessDigest process_;
  absl::flat_hash_map<Profile::Id, Place> places_;  // By label set.
  absl::flat_hash_map<std::pair<std::optional<int64_t>, std::string_view>, size_t> thread_ids_;
  absl::flat_hash_map<std::string, size_t> group_ids_;
  std::vector<std::map<std::string_view, double>> seconds_by_name_;  // For each thread.
  absl::flat_hash_map<std::pair<size_t, size_t>, double> seconds_by_place_;
  absl::flat_hash_set<std::pair<size_t, size_t>> selected_places_;
  absl::flat_hash_set<size_t> selected_threads_;
};

}  // namespace

Columns FindColumns(const Profile& profile) {
  const auto time = [&](std::string_view name) -> std::optional<Columns::Time> {
    const std::optional<size_t> index = profile.FindType(name);
    const double each = index ? SecondsPerUnit(profile.types[*index].unit) : 0;
    if (!index || each == 0) return std::nullopt;
    return Columns::Time{*index, each};
  };
  Columns columns{time(names::kCpu), time(names::kOffCpu), profile.FindType(names::kAllocSpace)};
  if (columns.allocated && profile.types[*columns.allocated].unit != "bytes") {
    columns.allocated.reset();
  }
  // Parca and the OpenTelemetry profiler count samples, and give their period.
  const std::optional<size_t> counted = profile.FindType(names::kSamples);
  const double period =
      static_cast<double>(profile.period) * SecondsPerUnit(profile.period_type.unit);
  if (!columns.cpu && !columns.offcpu && !columns.allocated && counted && period > 0 &&
      profile.period_type.name == names::kCpu) {
    columns.cpu = {*counted, period};
  }
  return columns;
}

std::vector<ProcessDigest> DigestProcesses(const Profile& profile,
                                           const std::vector<bool>& selected,
                                           const Columns& columns, const StackReader& stacks) {
  using Key =
      std::tuple<std::string_view, std::string_view, std::string_view, std::optional<int64_t>>;
  absl::flat_hash_map<Key, size_t> ids;
  std::vector<SampleLabels> labels;
  std::vector<size_t> process_of_labels;
  for (const Profile::LabelSet& set : profile.label_sets) {
    SampleLabels& read = labels.emplace_back(ReadLabels(profile, set, stacks));
    read.selected = selected[labels.size() - 1];
    const Key key{read.node, read.peer, read.process, read.pid};
    process_of_labels.push_back(ids.try_emplace(key, ids.size()).first->second);
  }
  std::vector<std::vector<const Profile::Sample*>> samples(ids.size());
  for (const Profile::Sample& sample : profile.samples) {
    samples[process_of_labels[sample.labels]].push_back(&sample);
  }
  std::vector<ProcessDigest> processes;
  for (const auto& own : samples) {
    if (std::ranges::none_of(own, [&](auto* sample) { return selected[sample->labels]; })) continue;
    processes.push_back(ProcessDigester(profile, columns, stacks, labels).Digest(own));
  }
  std::ranges::sort(processes, std::greater(), [](const ProcessDigest& process) {
    return std::pair(SumOfStates(process.times.state_seconds), process.times.idle_seconds);
  });
  return processes;
}

std::string Condition(std::string_view label, std::string_view value) {
  if (value.empty()) return {};
  std::string text = fmt::format("{}=\"", label);
  for (const char c : value) {
    if (c == '"' || c == '\\') text += '\\';
    text += absl::ascii_iscntrl(c) ? fmt::format("\\{:03o}", c) : std::string(1, c);
  }
  return text + "\",";
}

std::string SelectorOf(std::string_view conditions) {
  if (conditions.empty()) return {};
  return fmt::format("{{{}}}", conditions.substr(0, conditions.size() - 1));
}

}  // namespace everflame::reporting

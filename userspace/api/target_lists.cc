#include "userspace/api/target_lists.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "userspace/api/timeline_json.h"
#include "userspace/base/clock.h"
#include "userspace/base/json_writer.h"
#include "userspace/base/text.h"
#include "userspace/profile/names.h"
#include "userspace/profile/schema.h"

namespace everflame {
namespace {

struct TimeSpent {
  int64_t cpu_ns = 0;
  int64_t offcpu_ns = 0;
  int64_t accept_ns = 0;  // Of the state `network`, the part that awaits connections.
  std::map<std::string, int64_t> ns_by_state;
  std::map<std::string, int64_t> idle_ns_by_state;
  std::set<std::string> tids;
  bool has_pooled = false;  // Some of the time is of threads that have no tid.
};
using TimeSpentBy = std::map<Timeline::Labels, TimeSpent>;

std::string TakeLabel(Timeline::Labels& labels, std::string_view key) {
  auto node = labels.extract(std::string(key));
  return node ? std::move(node.mapped()) : "";
}

int64_t SeriesTotal(const Timeline& timeline, const Timeline::Points& points,
                    std::string_view type) {
  const size_t column =
      std::ranges::find(timeline.types, type, &Profile::ValueType::name) - timeline.types.begin();
  int64_t total = 0;
  for (const auto& [end_unix_ns, values] : points) {
    if (column < values.size()) total = SaturatingAdd(total, values[column]);
  }
  return total;
}

TimeSpentBy SumTimeSpent(const Timeline& timeline, bool by_thread) {
  TimeSpentBy rows;
  for (const auto& [all_labels, points] : timeline.series) {
    Timeline::Labels labels = all_labels;
    const std::string state = TakeLabel(labels, names::kState);
    const std::string syscall = TakeLabel(labels, names::kSyscall);
    const bool idle = TakeLabel(labels, names::kIdle) == "true";
    const std::string tid = by_thread ? "" : TakeLabel(labels, names::kTid);
    const schema::Scope scope = by_thread ? schema::Scope::kThread : schema::Scope::kProcess;
    std::erase_if(labels, [&](const auto& label) {
      return schema::DescribeLabel(label.first, timeline.label_types).scope > scope;
    });

    const int64_t cpu_ns = SeriesTotal(timeline, points, names::kCpu);
    const int64_t offcpu_ns = SeriesTotal(timeline, points, names::kOffCpu);
    if (state.empty() && cpu_ns == 0 && offcpu_ns == 0) continue;  // A level is of no thread.
    TimeSpent& row = rows[std::move(labels)];
    row.cpu_ns = SaturatingAdd(row.cpu_ns, cpu_ns);
    row.offcpu_ns = SaturatingAdd(row.offcpu_ns, offcpu_ns);
    if (state == states::kNetwork && syscall.starts_with("accept")) {
      row.accept_ns = SaturatingAdd(row.accept_ns, offcpu_ns);
    }
    const auto add_to = [&](int64_t& sum) {
      sum = SaturatingAdd(sum, SaturatingAdd(cpu_ns, offcpu_ns));
    };
    add_to(row.ns_by_state[state]);
    if (idle) add_to(row.idle_ns_by_state[state]);
    row.has_pooled |= tid.empty();
    if (!tid.empty()) row.tids.insert(tid);
  }
  return rows;
}

void WriteStateSeconds(std::string_view key, const std::map<std::string, int64_t>& ns_by_state,
                       JsonWriter& json) {
  json.Object(key);
  for (const auto& [state, ns] : ns_by_state) json.Member(state, ToSeconds(ns));
  json.End();
}

// A thread can be pooled in one window and single in the next, so the two counts do not add up.
double CountThreads(const TimeSpent& spent, int64_t recorded_ns) {
  const auto named = static_cast<double>(spent.tids.size());
  if (!spent.has_pooled) return named;
  const double seconds = ToSeconds(spent.cpu_ns) + ToSeconds(spent.offcpu_ns);
  return std::max({recorded_ns > 0 ? std::rint(seconds / ToSeconds(recorded_ns)) : 0, named, 1.0});
}

int64_t RecordedNsOf(Timeline::Labels labels, const TimelineResult& totals) {
  const auto found =
      totals.recorded_ns.find({TakeLabel(labels, names::kNode), TakeLabel(labels, names::kPeer)});
  return found == totals.recorded_ns.end() ? totals.RecordedNs() : found->second;
}

// The labels that every row has are its fields, and null where they were pooled away.
void WriteTimeSpent(Timeline::Labels labels, const TimeSpent& spent, int64_t recorded_ns,
                    bool by_thread, JsonWriter& json) {
  const auto add_number = [&](std::string_view key) {
    json.Member(key, ParseInteger<int64_t>(TakeLabel(labels, key)));
  };
  const auto add_text = [&](std::string_view key) { json.Member(key, TakeLabel(labels, key)); };
  json.Member("recorded_seconds", ToSeconds(recorded_ns));
  add_number(names::kPid);
  for (const auto key : {names::kProcess, names::kServiceName, names::kRuntime}) add_text(key);
  if (by_thread) {
    add_number(names::kTid);
    add_text(names::kThread);
    if (spent.accept_ns > 0) json.Member("accept_seconds", ToSeconds(spent.accept_ns));
  } else {
    json.MemberIfAny("threads_estimated", spent.has_pooled);
    json.Member("threads", CountThreads(spent, recorded_ns));
  }
  json.Member("labels", labels).Member("cpu_seconds", ToSeconds(spent.cpu_ns));
  json.Member("offcpu_seconds", ToSeconds(spent.offcpu_ns));
  WriteStateSeconds("state_seconds", spent.ns_by_state, json);
  WriteStateSeconds("idle_state_seconds", spent.idle_ns_by_state, json);
}

std::string TimeSpentListJson(const TimelineResult& totals, bool by_thread) {
  const TimeSpentBy rows = SumTimeSpent(totals.timeline, by_thread);
  std::vector<const TimeSpentBy::value_type*> order;
  order.reserve(rows.size());
  for (const auto& row : rows) order.push_back(&row);
  std::sort(order.begin(), order.end(), [](const auto* left, const auto* right) {
    return std::tie(right->second.cpu_ns, left->first) <
           std::tie(left->second.cpu_ns, right->first);
  });
  JsonWriter json;
  WriteCoverage(totals, json.Object());
  json.Objects(by_thread ? "threads" : "targets", order, [&](const auto* row, JsonWriter& each) {
    WriteTimeSpent(row->first, row->second, RecordedNsOf(row->first, totals), by_thread, each);
  });
  return json.End().Take();
}

}  // namespace

std::string TargetsToJson(const TimelineResult& totals) {
  return TimeSpentListJson(totals, /*by_thread=*/false);
}

std::string ThreadsToJson(const TimelineResult& totals) {
  return TimeSpentListJson(totals, /*by_thread=*/true);
}

}  // namespace everflame

#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

#include "userspace/analysis/report/labels.h"
#include "userspace/analysis/report/report.h"
#include "userspace/analysis/report/stacks.h"
#include "userspace/profile/schema.h"

// A profile's time, sorted by process and thread. Views point into the profile.
namespace everflame::reporting {

// A node, a peer and a PID.
using ProcessId = std::tuple<std::string_view, std::string_view, int64_t>;

// Time that one thread spent in one stack and state, other than waiting for work.
struct Stretch {
  Profile::Id stack = 0;
  Activity activity = Activity::kApp;
  std::string_view state;
  std::string_view syscall;
  double seconds = 0;
  bool selected = false;
  std::optional<int64_t> holder_tid;
  bool in_deadlock = false;
  std::string_view lock, holder;
  bool was_served = false;  // Another thread ended such waits again and again.

  const schema::State* traits = &schema::DescribeState(state);

  bool running() const { return traits->kind == schema::StateKind::kRunning; }
  bool blocked() const { return traits->is_blocked(); }
};

struct ThreadDigest {
  std::string_view name;  // Of its names, the one under which it did the most.
  std::optional<int64_t> tid;
  bool pooled = false;  // It stands for several threads, or may.
  Activity activity = Activity::kApp;
  double life_seconds = 0;
  double running_seconds = 0;
  double runqueue_seconds = 0;  // With the throttled ones.
  std::vector<Stretch> stretches;
};

struct Allocation {
  Profile::Id stack = 0;
  std::string_view type;
  double bytes = 0;
  bool selected = false;
};

// All of a process's time.
struct ProcessDigest {
  ProcessTimes times;      // Of what was selected.
  std::string conditions;  // Those of `times.selector`, each followed by a comma.
  std::string_view peer;
  std::string_view runtime;
  ProcessId id;
  double period_seconds = 0;  // For which its agent recorded; 0 if unknown.
  double span_seconds = 0;    // How much of the period it lived.
  double running_seconds = 0;
  double runqueue_seconds = 0;  // With the throttled ones.
  double child_wait_seconds = 0;
  bool records_cpu = false;
  bool records_allocations = false;
  std::vector<ThreadDigest> threads;
  std::vector<Allocation> allocations;
};

// Where a profile has the values that a report understands.
struct Columns {
  struct Time {
    size_t index = 0;
    double seconds_each = 0;
  };
  std::optional<Time> cpu;
  std::optional<Time> offcpu;
  std::optional<size_t> allocated;
};

Columns FindColumns(const Profile& profile);

// Those of which anything is selected, busiest first. `selected` is by label set.
std::vector<ProcessDigest> DigestProcesses(const Profile& profile,
                                           const std::vector<bool>& selected,
                                           const Columns& columns, const StackReader& stacks);

// label="value", and a comma. Empty if the value is.
std::string Condition(std::string_view label, std::string_view value);
std::string SelectorOf(std::string_view conditions);

}  // namespace everflame::reporting

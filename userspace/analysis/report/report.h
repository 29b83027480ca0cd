#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "userspace/profile/profile.h"
#include "userspace/profile/view/selector.h"

// Where a profile's time went, and what looks wrong. In JSON (render/report_json.h) every member
// has the name that it has here, and empty strings and absent values are left out, except a
// finding's process. Texts hold names as the profile has them: whoever shows them escapes them.
namespace everflame {

using StateSeconds = std::map<std::string, double, std::less<>>;

// A thread that kept others waiting.
struct Holder {
  std::string thread;
  std::string process;
  std::optional<int64_t> pid;
  std::vector<std::string> stack;  // Innermost first.
  std::string function;            // The one in `stack` that is blamed.
  StateSeconds state_seconds;      // What it did meanwhile, in the waiters' seconds.
  // The view that shows its stacks.
  std::string selector;
  std::string type;
};

struct Finding {
  // deadlock, stall, pinned_thread, skew, gc, jit, lock, stuck, stopped, throttled, runqueue,
  // syscall or allocation.
  std::string_view kind;
  std::string summary;  // One sentence with the numbers.
  std::string advice;
  std::string process;
  std::optional<int64_t> pid;
  std::string node;
  std::string service_name;
  std::string pod;
  std::string thread;  // One thread's name, or a group's.
  double seconds = 0;  // The thread time that the finding is about.
  // The view that shows the evidence in a flame graph.
  std::string selector;
  std::string type;
  std::vector<std::string> stack;  // Innermost first, as in a stack trace.
  std::string function;            // The one in `stack` that is blamed.

  std::string lock;  // Its symbol or class.
  // The culprit, and then whoever kept each waiting in turn. In JSON, the first is `holder`, and
  // the rest is `chain`.
  std::vector<Holder> holders;
  std::vector<std::string> threads;  // Of a deadlock.
  // Of a stall.
  std::optional<double> longest_seconds;
  std::optional<int64_t> count;
  std::optional<double> start_unix_seconds;
  std::optional<double> quota_cores;
  StateSeconds neighbours;  // The CPU seconds of the services that had the CPU, by name.
};

// Threads of one process whose names differ only in numbers.
struct GroupTimes {
  std::string name;  // Such as "pool-*-thread-*".
  std::string selector;
  int64_t threads = 0;         // 0 if unknown.
  StateSeconds state_seconds;  // Running, runnable, and the waits that matter.
  double idle_seconds = 0;     // Waiting for work, in whatever state.
};

struct ProcessTimes {
  std::string process;
  std::optional<int64_t> pid;
  std::string node;
  std::string service_name;
  std::string pod;
  std::string selector;
  int64_t threads = 0;
  StateSeconds state_seconds;
  double idle_seconds = 0;
  std::vector<GroupTimes> groups;  // Busiest first.
};

// The functions with the most of one sample type in themselves.
struct Hotspots {
  struct Row {
    std::string name;
    double amount = 0;
  };
  std::string title;
  std::string type;
  std::string unit;  // "seconds", "bytes", or the profile's own.
  double total = 0;
  std::vector<Row> rows;
};

// Something that the report could not see, and that may hide a finding.
struct BlindSpot {
  static constexpr std::string_view kTooLittleData = "too_little_data";

  // That, selection, no_offcpu, no_cpu, other_process, interpreter, unnamed_code, no_symbols,
  // cut_stacks, no_stack or few_samples.
  std::string_view kind;
  std::string note;  // With the way out, where there is one.
};

struct Trust {
  bool judged = false;  // Nothing was hidden. Otherwise, that there are no findings says nothing.
  std::vector<BlindSpot> blind_spots;  // In JSON, their notes also begin `notes`.
  std::optional<int64_t> samples;      // Taken on a CPU.
  int64_t lost_samples = 0;
  double truncated_share = 0;                       // Of the time that matters, 0 to 1.
  std::map<std::string, int64_t> truncated_stacks;  // By reason.
  double no_stack_share = 0;                        // Of the CPU time, 0 to 1.
  std::vector<std::string> notes;                   // What else limits the report, in sentences.
  // What was said when the profile was made. In JSON, they end `notes`.
  std::vector<std::string> warnings;
};

struct Report {
  static constexpr size_t kMaxFindings = 20;
  static constexpr size_t kMaxProcesses = 100;
  static constexpr size_t kMaxGroups = 32;  // In each process.

  int64_t start_unix_ns = 0;  // In JSON, `start_unix_seconds`.
  double duration_seconds = 0;
  std::vector<Finding> findings;        // Most important first.
  std::vector<ProcessTimes> processes;  // Busiest first.
  std::vector<Hotspots> hotspots;
  Trust trust;
};

// Findings are made from the whole time of each process that `selector` touches, and are listed if
// it matches some of their evidence. The tables hold only what it matches.
Report MakeReport(const Profile& profile, const Selector& selector = {});

}  // namespace everflame

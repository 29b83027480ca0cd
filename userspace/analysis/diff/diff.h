#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "userspace/analysis/diff/noise.h"
#include "userspace/base/status.h"
#include "userspace/profile/profile.h"
#include "userspace/profile/view/view.h"

namespace everflame {

struct DiffOptions {
  View view;
  bool per_second = false;               // It has no effect on a level.
  std::optional<double> drift;           // A fraction. By default it follows from the runs' length.
  std::optional<double> fail_above;      // A fraction of BEFORE's total.
  std::array<int64_t, 2> asked_ns = {};  // The ranges' lengths, if the sides come from a history.
};

// What differs between two profiles. Its JSON is:
//
//   {"type": "cpu", "unit": "nanoseconds", "per_second": false,
//    "total": {"before", "after", "change", "noise", "significant"},
//    "changes": [{"function", "before", "after", "change", "noise", "own", "some_calls",
//                 "through", "stack": [root, ...]}],
//    "common_factor": 1,
//    "noise": {"coarse", "fine", "z", "drift"},     (the formula is in noise.h)
//    "notes": ["sentence", ...],
//    "gate": {"percent", "tripped", "function", "change"}}     (only with --fail-above)
//
// Amounts are in `unit`, or in `unit` a second, like the values of `pair`. But `pair` holds counts
// a second in thousandths.
struct Diff {
  struct Amounts {
    double before = 0;
    double after = 0;
    double change() const { return after - before; }
    void operator+=(Amounts other) {
      before += other.before;
      after += other.after;
    }
  };
  struct Change {
    std::string function;
    bool own = false;  // In the function's own code; otherwise in it and its callees as a group.
    bool some_calls = false;  // The amounts are only of its calls that changed.
    Amounts amounts;
    std::vector<std::string> stack;  // The callers that hold most of the change, then the function.
    std::string through;  // The library's or the kernel's function in which the change showed.
  };
  struct Gate {
    double fraction = 0;
    bool tripped = false;
    std::string function;  // What tripped it; empty for the total.
    double change = 0;
  };

  // Both sides' stacks under names that line up, with the two types `before` and `after`.
  Profile pair;
  std::string type;
  std::string unit;
  bool per_second = false;
  Amounts total;
  // Beyond noise, each named where it begins. No stack counts in two. Growth first, then by size.
  std::vector<Change> changes;
  double common_factor = 1;  // Not 1 if the functions outside `changes` all changed alike.
  NoiseModel noise;
  std::vector<std::string> notes;
  std::optional<Gate> gate;
};

absl::StatusOr<Diff> CompareProfiles(const Profile& before, const Profile& after,
                                     const DiffOptions& options);

}  // namespace everflame

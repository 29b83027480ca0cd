#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "userspace/profile/profile.h"

namespace everflame {

// Totals over time, without stacks.
struct Timeline {
  using Labels = std::map<std::string, std::string>;  // Numeric labels are in decimal.
  // By the Unix time at which each step ends, with a value for each of `types`. Empty steps are
  // absent. A level is its mean over the part of the step that was recorded.
  using Points = std::map<int64_t, Profile::Values>;

  struct Recorded {
    int64_t ns = 0;  // By the agent that recorded most of the step.
    int64_t agents = 1;
    bool operator==(const Recorded&) const = default;
  };

  // Where that type is among the values. A new one is zero in the points added so far.
  size_t FindOrAddType(const Profile::ValueType& type);
  // Adds another agent's: sums point by point, and matches types by name. Its series get those
  // of `own_labels` that they lack.
  void Add(const Timeline& other, const Labels& own_labels = {});
  // Makes each point from `first_end_unix_ns` on what a whole step would hold at its recorded rate.
  // Levels stay as they are.
  void ScaleToWholeSteps(int64_t step_ns, int64_t first_end_unix_ns = 0);
  int64_t RecordedNs() const;

  std::vector<Profile::ValueType> types;
  std::vector<Profile::LabelType> label_types;
  std::map<Labels, Points> series;       // No key has a label of high cardinality.
  std::map<int64_t, Recorded> recorded;  // By the step's end. A step that is absent is a gap.
};

}  // namespace everflame

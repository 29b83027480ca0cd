#pragma once

#include <absl/container/inlined_vector.h>

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "userspace/profile/omissions.h"

namespace everflame {

// A finished profile: pprof's model, with stacks and label sets shared between samples. Ids are
// indices into its tables and are always in range. Make one with ProfileBuilder.
struct Profile {
  using StringId = uint32_t;  // Strings are valid UTF-8, and string 0 is empty.
  using Id = uint32_t;
  using Values = absl::InlinedVector<int64_t, 6>;
  static constexpr Id kNoMapping = ~Id{0};

  struct ValueType {
    std::string name;
    std::string unit;
    // How much there is at one moment, such as bytes in use. Other types add up over time.
    //
    // A level's value is its mean over the time for which the sample's agent recorded. So it adds
    // up over stacks, processes and agents; over time, each part weighs as much as it is long. A
    // part of a profile's time has the same level as the whole, and a level has no rate.
    bool is_level = false;
    bool operator==(const ValueType&) const = default;
  };
  struct LabelType {
    enum class Scope : uint8_t { kTarget, kProcess, kThread, kSample };
    enum class Cardinality : uint8_t { kLow, kHigh };

    std::string name;
    Scope scope = Scope::kTarget;  // The largest thing whose samples all have one value.
    Cardinality cardinality = Cardinality::kLow;
    bool operator==(const LabelType&) const = default;
  };
  struct Mapping {
    StringId path = 0;
    StringId build_id = 0;
    uint64_t start = 0;
    uint64_t limit = 0;
    uint64_t file_offset = 0;
    bool operator==(const Mapping&) const = default;
  };
  struct Function {
    StringId name = 0;
    StringId system_name = 0;
    StringId file = 0;
    bool operator==(const Function&) const = default;
  };
  struct Line {
    Id function = 0;
    int32_t number = 0;
    bool operator==(const Line&) const = default;
  };
  struct Location {
    Id mapping = kNoMapping;
    uint64_t address = 0;
    absl::InlinedVector<Line, 2> lines;  // Innermost inlined call first; never empty.
    bool operator==(const Location&) const = default;
  };
  struct Label {
    StringId key = 0;
    StringId text = 0;  // 0 in a numeric label.
    int64_t number = 0;
    bool operator==(const Label&) const = default;
  };
  using Stack = std::vector<Id>;  // Locations, leaf first.
  using LabelSet = std::vector<Label>;
  // When some of a sample's time was spent.
  struct Moment {
    int64_t start_unix_ns = 0;
    int64_t length_ns = 0;  // 0 for a tick of the CPU timer, or an allocation.
    // The part of the sample that it stands for, spread evenly over its length. It is of the type
    // that the sample measures: nanoseconds, or else bytes.
    int64_t weight = 0;
    auto operator<=>(const Moment&) const = default;
  };
  struct Sample {
    Id stack = 0;
    Id labels = 0;
    Values values;                // One for each of `types`.
    std::vector<Moment> moments;  // In any order.
  };

  // Who recorded a sample: the values of its labels `node` and `peer`.
  struct Agent {
    std::string node;
    std::string peer;
    auto operator<=>(const Agent&) const = default;
  };
  using AgentTimes = std::map<Agent, int64_t>;

  std::optional<size_t> FindType(std::string_view name) const;
  // A numeric label's value in decimal; empty if the sample has no such label.
  std::string LabelValue(const Sample& sample, std::string_view key) const;
  std::string LabelValue(const LabelSet& labels, std::string_view key) const;
  std::string LabelValue(const Label& label) const;
  // The keys of all labels, sorted.
  std::vector<std::string_view> LabelKeys() const;
  Agent AgentOf(const LabelSet& labels) const;
  // The time for which that agent recorded. Rates and shares are of this, not of `duration_ns`.
  int64_t RecordedNs(const Agent& agent) const;
  int64_t RecordedNs(const LabelSet& labels) const { return RecordedNs(AgentOf(labels)); }
  std::string_view FunctionName(const Line& line) const {
    return strings[functions[line.function].name];
  }

  std::vector<ValueType> types;
  size_t default_type = 0;
  ValueType period_type;
  int64_t period = 0;
  int64_t start_unix_ns = 0;
  int64_t duration_ns = 0;
  // Whether the samples' moments account for all of their values. Otherwise there are none, or only
  // those of the longest waits and their culprits.
  bool has_all_moments = false;
  AgentTimes recorded_ns;  // In a sum of agents. One that is not listed recorded all the time.
  std::vector<std::string> comments;  // For people only. No code reads them.
  Omissions omissions;
  std::vector<LabelType> label_types;  // Of labels that the schema does not have built in.

  std::vector<std::string> strings{""};
  std::vector<Mapping> mappings;
  std::vector<Function> functions;
  std::vector<Location> locations;
  std::vector<Stack> stacks;
  std::vector<LabelSet> label_sets;
  std::vector<Sample> samples;
};

// About the memory that the profile takes.
size_t HeldBytes(const Profile& profile);

// Everything but the sample types, the samples and their tables.
void CopyHeader(const Profile& from, Profile& to);

// Sums of values from other people's files must not overflow.
inline int64_t SaturatingAdd(int64_t left, int64_t right) {
  int64_t sum = 0;
  if (!__builtin_add_overflow(left, right, &sum)) return sum;
  return right > 0 ? INT64_MAX : INT64_MIN;
}

}  // namespace everflame

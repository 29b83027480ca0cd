#include "userspace/analysis/diff/time.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <iterator>
#include <set>

#include "userspace/base/clock.h"
#include "userspace/base/text.h"
#include "userspace/profile/codec/comments.h"

namespace everflame {
namespace {

using BothProfiles = std::array<const Profile*, 2>;
using AgentSet = std::set<Profile::Agent>;

constexpr double kLeastRecordedPart = 0.1;  // Scaling up less would drown the others in noise.
constexpr double kNotablePart = 0.9;

AgentSet AgentsRecordingUnder(double part, BothProfiles sides) {
  AgentSet agents;
  for (const Profile* side : sides) {
    for (const auto& [agent, ns] : side->recorded_ns) {
      if (ToSeconds(ns) < part * ToSeconds(side->duration_ns)) agents.insert(agent);
    }
  }
  return agents;
}

AgentSet AgentsOf(const Profile& profile) {
  AgentSet agents;
  for (const Profile::LabelSet& labels : profile.label_sets) agents.insert(profile.AgentOf(labels));
  return agents;
}

// A file names the agents that did not reply by address, not by node. So they are taken to be those
// that only the other side has, unless the sides are of different nodes altogether.
void AddSilentAgents(BothProfiles sides, AgentSet& left_out, std::vector<std::string>& notes) {
  for (size_t i = 0; i < 2; ++i) {
    const Omissions::Names& missing = sides[i]->omissions.missing_peers;
    if (missing.empty()) continue;
    notes.push_back(fmt::format("{} is incomplete. {}", i == 0 ? "BEFORE" : "AFTER",
                                Utf8Prefix(DescribeOmissions({.missing_peers = missing})[0], 400)));
    const AgentSet others = AgentsOf(*sides[1 - i]);
    AgentSet silent;
    std::ranges::set_difference(others, AgentsOf(*sides[i]), std::inserter(silent, silent.end()));
    if (silent.size() < others.size()) left_out.merge(silent);
  }
}

std::string AgentNames(const AgentSet& agents) {
  constexpr size_t kMaxNamed = 8;
  std::vector<std::string> names;
  for (const Profile::Agent& agent : agents) {
    if (names.size() == kMaxNamed) {
      return fmt::format("{} and {} more", fmt::join(names, ", "), agents.size() - kMaxNamed);
    }
    names.push_back(agent.peer.empty() ? agent.node : agent.node + " at " + agent.peer);
  }
  return fmt::format("{}", fmt::join(names, ", "));
}

TimeWeights WeighAgents(const Profile& profile, int64_t duration_ns, const AgentSet& left_out) {
  const bool is_level = profile.types[profile.default_type].is_level;
  TimeWeights weights{.duration_ns = duration_ns, .largest = 0};
  for (const Profile::LabelSet& labels : profile.label_sets) {
    const Profile::Agent agent = profile.AgentOf(labels);
    const int64_t recorded_ns = profile.RecordedNs(agent);
    double weight =
        recorded_ns > 0 && !is_level ? ToSeconds(duration_ns) / ToSeconds(recorded_ns) : 1;
    if (left_out.contains(agent)) weight = 0;
    weights.by_label_set.push_back(weight);
    weights.largest = std::max(weights.largest, weight);
  }
  if (weights.largest == 0) weights.largest = 1;
  for (double& weight : weights.by_label_set) weight /= weights.largest;
  return weights;
}

// The part of its range that each side stands for: as much as the worse one recorded.
std::array<int64_t, 2> EvenDurations(BothProfiles sides, std::array<int64_t, 2> asked_ns,
                                     std::vector<std::string>& notes) {
  const std::array durations = {sides[0]->duration_ns, sides[1]->duration_ns};
  if (std::min({asked_ns[0], asked_ns[1], durations[0], durations[1]}) <= 0) return durations;
  const auto [least, most] = std::minmax({ToSeconds(durations[0]) / ToSeconds(asked_ns[0]),
                                          ToSeconds(durations[1]) / ToSeconds(asked_ns[1])});
  if (least < kNotablePart * most) {
    notes.push_back(
        fmt::format("{:.0f} s of BEFORE's {:.0f} s were recorded, and {:.0f} s of AFTER's {:.0f} "
                    "s. The amounts "
                    "allow for that.",
                    ToSeconds(durations[0]), ToSeconds(asked_ns[0]), ToSeconds(durations[1]),
                    ToSeconds(asked_ns[1])));
  }
  return {std::max<int64_t>(1, std::llround(least * static_cast<double>(asked_ns[0]))),
          std::max<int64_t>(1, std::llround(least * static_cast<double>(asked_ns[1])))};
}

}  // namespace

absl::StatusOr<std::array<TimeWeights, 2>> EvenOutTime(BothProfiles sides,
                                                       std::array<int64_t, 2> asked_ns,
                                                       std::vector<std::string>& notes) {
  AgentSet left_out = AgentsRecordingUnder(kLeastRecordedPart, sides);
  AddSilentAgents(sides, left_out, notes);
  for (const Profile* side : sides) {
    const auto is_left_out = [&](const Profile::LabelSet& labels) {
      return left_out.contains(side->AgentOf(labels));
    };
    if (side->samples.empty() || !std::ranges::all_of(side->label_sets, is_left_out)) continue;
    return absl::NotFoundError(
        fmt::format("{} recorded too little of one side to compare; choose other ranges",
                    AgentNames(left_out)));
  }
  if (!left_out.empty()) {
    notes.push_back(
        fmt::format("These nodes are left out, because they recorded too little of one side: {}.",
                    AgentNames(left_out)));
  }
  AgentSet partial = AgentsRecordingUnder(kNotablePart, sides);
  std::erase_if(partial, [&](const Profile::Agent& agent) { return left_out.contains(agent); });
  if (!partial.empty()) {
    notes.push_back(fmt::format(
        "These nodes recorded less than the others, and count at their own recorded rate: {}.",
        AgentNames(partial)));
  }
  const std::array<int64_t, 2> durations = EvenDurations(sides, asked_ns, notes);
  return std::array{WeighAgents(*sides[0], durations[0], left_out),
                    WeighAgents(*sides[1], durations[1], left_out)};
}

}  // namespace everflame

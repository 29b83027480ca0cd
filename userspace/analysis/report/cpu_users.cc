#include "userspace/analysis/report/cpu_users.h"

#include <absl/strings/numbers.h>

#include <algorithm>
#include <cmath>

#include "userspace/base/clock.h"
#include "userspace/base/text.h"
#include "userspace/profile/names.h"

namespace everflame::reporting {
namespace {

using Samples = std::vector<const Profile::Sample*>;

// The stretches of time around some samples' moments.
class Stretches {
 public:
  explicit Stretches(const Samples& samples) {
    // Of short waits only some are sampled, and they stand for those between them.
    constexpr int64_t kMarginNs = 100 * kMillisecond;
    std::vector<std::pair<int64_t, int64_t>> all;
    for (const Profile::Sample* sample : samples) {
      for (const Profile::Moment& moment : sample->moments) {
        const int64_t end_ns = SaturatingAdd(moment.start_unix_ns, moment.length_ns);
        all.emplace_back(SaturatingAdd(moment.start_unix_ns, -kMarginNs),
                         SaturatingAdd(end_ns, kMarginNs));
      }
    }
    std::ranges::sort(all);
    for (const auto& [start_ns, end_ns] : all) {
      if (joined_.empty() || joined_.back().second < start_ns)
        joined_.emplace_back(start_ns, end_ns);
      joined_.back().second = std::max(joined_.back().second, end_ns);
    }
  }

  bool empty() const { return joined_.empty(); }

  double SecondsWithin(const Samples& samples) const {
    double seconds = 0;
    for (const Profile::Sample* sample : samples) {
      for (const Profile::Moment& moment : sample->moments) {
        if (Contains(moment.start_unix_ns)) seconds += ToSeconds(moment.weight);
      }
    }
    return seconds;
  }

 private:
  using Range = std::pair<int64_t, int64_t>;

  bool Contains(int64_t unix_ns) const {
    const auto range = std::ranges::lower_bound(joined_, unix_ns, {}, &Range::second);
    return range != joined_.end() && range->first <= unix_ns;
  }

  std::vector<Range> joined_;
};

std::optional<double> ParseQuota(const std::string& text) {
  double cores = 0;
  if (!absl::SimpleAtod(text, &cores) || !std::isfinite(cores) || cores <= 0) return std::nullopt;
  return cores;
}

double SecondsOf(const Profile::Sample& sample, const std::optional<Columns::Time>& column) {
  if (!column) return 0;
  return std::max(0.0, static_cast<double>(sample.values[column->index]) * column->seconds_each);
}

}  // namespace

CpuUsers::CpuUsers(const Profile& profile) : has_all_moments_(profile.has_all_moments) {
  struct Place {
    User* user = nullptr;
    bool is_queued = false;
    std::optional<double> quota;
  };
  std::vector<Place> places;
  places.reserve(profile.label_sets.size());
  for (const Profile::LabelSet& labels : profile.label_sets) {
    const auto value = [&](std::string_view key) { return profile.LabelValue(labels, key); };
    const std::string process = value(names::kProcess);
    User& user =
        nodes_[profile.AgentOf(labels)][{process, ParseInteger<int64_t>(value(names::kPid))}];
    // A JVM is named after its main class only once that is known.
    if (user.service.empty() || user.service == process) user.service = value(names::kServiceName);
    if (user.service.empty()) user.service = process;
    if (user.pod.empty()) user.pod = value(names::kPod);
    places.push_back(
        {&user, value(names::kState) == states::kRunQueue, ParseQuota(value(names::kQuota))});
  }
  const Columns columns = FindColumns(profile);
  for (const Profile::Sample& sample : profile.samples) {
    const auto& [user, is_queued, quota] = places[sample.labels];
    const double cpu_seconds = SecondsOf(sample, columns.cpu);
    const double waited = SecondsOf(sample, columns.offcpu);
    user->cpu_seconds += cpu_seconds;
    if (quota && waited > 0) user->throttled_by_quota[*quota] += waited;
    if (sample.moments.empty()) continue;
    if (cpu_seconds > 0) user->running.push_back(&sample);
    if (is_queued && waited > 0) user->queued.push_back(&sample);
  }
}

const CpuUsers::Node& CpuUsers::NodeOf(const ProcessDigest& process) const {
  static const Node kNone;
  const auto node = nodes_.find({process.times.node, std::string(process.peer)});
  return node == nodes_.end() ? kNone : node->second;
}

const CpuUsers::User& CpuUsers::UserOf(const ProcessDigest& process) const {
  static const User kNone;
  const Node& node = NodeOf(process);
  const auto user = node.find({process.times.process, process.times.pid});
  return user == node.end() ? kNone : user->second;
}

CpuUsers::Neighbours CpuUsers::NeighboursOf(const ProcessDigest& process) const {
  const User& own = UserOf(process);
  const Stretches queued(has_all_moments_ ? own.queued : Samples{});
  Neighbours found;
  for (const auto& [key, user] : NodeOf(process)) {
    if (&user == &own) continue;
    const double seconds = queued.empty() ? user.cpu_seconds : queued.SecondsWithin(user.running);
    if (seconds <= 0) continue;
    found.by_service[user.service] += seconds;
    found.seconds += seconds;
    if (user.service == own.service && user.pod == own.pod) found.sibling_seconds += seconds;
  }
  return found;
}

std::optional<double> CpuUsers::QuotaOf(const ProcessDigest& process) const {
  const std::map<double, double>& quotas = UserOf(process).throttled_by_quota;
  if (quotas.empty()) return std::nullopt;
  return std::ranges::max_element(quotas, {}, [](const auto& row) { return row.second; })->first;
}

}  // namespace everflame::reporting

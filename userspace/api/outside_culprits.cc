#include "userspace/api/outside_culprits.h"

#include <fmt/format.h>

#include <set>

#include "userspace/profile/merge.h"
#include "userspace/profile/names.h"

namespace everflame {
namespace {

std::optional<ProfileQuery> QueryForOutsideCulprits(const Report& report, ProfileQuery query) {
  if (query.selector.OfProcesses().empty()) return std::nullopt;
  std::set<int64_t> pids;
  for (const Finding& finding : report.findings) {
    const bool is_wait = finding.kind == "stall" || finding.kind == "stuck" ||
                         (finding.kind == "syscall" && finding.type != names::kCpu);
    if (is_wait && finding.holders.empty() && finding.pid) pids.insert(*finding.pid);
  }
  if (pids.empty()) return std::nullopt;
  query.selector_text = fmt::format(R"({{{}=~"{}"}})", names::kWaiterPid, fmt::join(pids, "|"));
  query.selector = Selector::Parse(query.selector_text).value();  // A report has few findings.
  query.labels.reset();
  return query;
}

// Adds what `culprits` has beyond the samples that `taken` selected.
Profile WithOutsideCulprits(const Profile& profile, const Selector& taken, Profile culprits) {
  ProfileMerger merger;
  merger.Add(profile).IgnoreError();  // The first part agrees with itself.
  const std::vector<bool> is_taken = taken.MatchLabelSets(culprits);
  std::erase_if(culprits.samples, [&](const auto& sample) { return is_taken[sample.labels]; });
  if (culprits.types == profile.types) merger.AddSamples(culprits, culprits.samples, {});
  return std::move(merger).Build();
}

}  // namespace

void AddOutsideCulprits(const ProfileQuery& query, const Profile& profile, ProfileSource& source,
                        std::mutex& rendering, Report& report) {
  const std::optional<ProfileQuery> more = QueryForOutsideCulprits(report, query);
  if (!more) return;
  absl::StatusOr<QueryResult> culprits = source.Merged(*more);
  if (!culprits.ok()) return;  // The findings stand without them.
  const std::lock_guard lock(rendering);
  const Profile both =
      WithOutsideCulprits(profile, query.selector.OfProcesses(), std::move(culprits->profile));
  report.findings = MakeReport(both, query.selector.WithinProcesses()).findings;
}

}  // namespace everflame

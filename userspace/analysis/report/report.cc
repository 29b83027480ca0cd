#include "userspace/analysis/report/report.h"

#include <fmt/core.h>

#include <algorithm>

#include "userspace/analysis/report/findings.h"
#include "userspace/analysis/report/lines.h"
#include "userspace/analysis/report/trust.h"
#include "userspace/analysis/sample_units.h"
#include "userspace/base/text.h"
#include "userspace/profile/names.h"
#include "userspace/profile/view/source_lines.h"

namespace everflame {
namespace reporting {
namespace {

using AmountsByName = absl::flat_hash_map<std::string, double>;

void AddHotspots(Hotspots table, const AmountsByName& amounts, Report& report) {
  constexpr size_t kMaxRows = 8;
  for (const auto& [name, amount] : amounts) table.rows.push_back({name, amount});
  std::ranges::sort(table.rows, [](const auto& left, const auto& right) {
    return std::tie(right.amount, left.name) < std::tie(left.amount, right.name);
  });
  for (const Hotspots::Row& row : table.rows) table.total += row.amount;
  std::erase_if(table.rows, [](const auto& row) { return row.name == names::kNoStackFrame; });
  table.rows.resize(std::min(table.rows.size(), kMaxRows));
  if (!table.rows.empty()) report.hotspots.push_back(std::move(table));
}

// Also finds the share of these amounts that lies in cut stacks.
void FindHotspots(const std::vector<ProcessDigest>& processes, const StackReader& stacks,
                  Report& report) {
  AmountsByName running;
  AmountsByName blocked;
  AmountsByName allocated;
  double seconds = 0;
  double truncated = 0;
  for (const ProcessDigest& process : processes) {
    for (const ThreadDigest& thread : process.threads) {
      for (const Stretch& stretch : thread.stretches) {
        if (!stretch.selected) continue;
        if (stretch.state == states::kStopped) blocked["[stopped]"] += stretch.seconds;
        if (!stretch.traits->is_caused_by_stack()) continue;
        const StackFacts& facts = stacks.Facts(stretch.stack);
        // Every wait ends in the scheduler, so its leaf says nothing.
        (stretch.running() ? running[stacks.LeafFrame(stretch.stack)]
                           : blocked[stacks.SiteFrame(stretch.stack)]) += stretch.seconds;
        seconds += stretch.seconds;
        if (facts.truncated) truncated += stretch.seconds;
      }
    }
    for (const Allocation& each : process.allocations) {
      if (each.selected) allocated[stacks.SiteFrame(each.stack)] += each.bytes;
    }
  }
  AddHotspots({"Hottest functions", std::string(names::kCpu), "seconds"}, running, report);
  AddHotspots({"Longest waits that matter", std::string(names::kOffCpu), "seconds"}, blocked,
              report);
  AddHotspots({"Largest allocation sites", std::string(names::kAllocSpace), "bytes"}, allocated,
              report);
  if (seconds > 0) report.trust.truncated_share = truncated / seconds;
}

// For a type of which only the name and the unit are known.
void FindPlainHotspots(const Profile& profile, const std::vector<bool>& selected,
                       const StackReader& stacks, Report& report) {
  const auto& [type, written_unit, is_level] = profile.types[profile.default_type];
  const double seconds_each = SecondsPerUnit(written_unit);
  const BaseUnit base = BaseUnitOf(written_unit);
  const std::string unit(base.name);
  AmountsByName amounts;
  double truncated = 0;
  for (const Profile::Sample& sample : profile.samples) {
    const double amount = static_cast<double>(sample.values[profile.default_type]) *
                          (seconds_each > 0 ? seconds_each : base.factor);
    if (amount <= 0 || !selected[sample.labels]) continue;
    const StackFacts& facts = stacks.Facts(sample.stack);
    amounts[unit == "count" ? stacks.LeafFrame(sample.stack) : stacks.SiteFrame(sample.stack)] +=
        amount;
    if (facts.truncated) truncated += amount;
  }
  AddHotspots({"Most " + NameText(type), type, seconds_each > 0 ? "seconds" : unit}, amounts,
              report);
  if (truncated > 0) report.trust.truncated_share = truncated / report.hotspots.back().total;
}

void ListProcesses(std::vector<ProcessDigest> processes, Report& report) {
  for (ProcessDigest& process : processes) {
    if (process.times.state_seconds.empty() && process.times.idle_seconds == 0) continue;
    if (report.processes.size() == Report::kMaxProcesses) {
      report.trust.notes.push_back(fmt::format("Only the {} busiest of {} processes are listed.",
                                               Report::kMaxProcesses, processes.size()));
      break;
    }
    std::vector<GroupTimes>& groups = process.times.groups;
    groups.resize(std::min(groups.size(), Report::kMaxGroups));
    report.processes.push_back(std::move(process.times));
  }
}

// Of a finding or a holder.
template <typename Blamed>
void BlameLine(Blamed& blamed) {
  const auto frame = std::ranges::find(blamed.stack, blamed.function, WithoutLine);
  if (frame != blamed.stack.end()) blamed.function = *frame;
}

Report ReportOn(const Profile& profile, const Selector& selector, const StackReader& stacks) {
  Report report{.start_unix_ns = profile.start_unix_ns,
                .duration_seconds = std::max(0.0, static_cast<double>(profile.duration_ns) / 1e9)};
  const Columns columns = FindColumns(profile);
  const std::vector<bool> selected = selector.MatchLabelSets(profile);
  std::vector<ProcessDigest> processes = DigestProcesses(profile, selected, columns, stacks);
  if (std::optional<BlindSpot> selection = FindEarlierSelection(profile, columns, processes)) {
    report.trust.blind_spots.push_back(*std::move(selection));
  } else {
    RankFindings(processes, stacks, selector, report);
  }
  FindHotspots(processes, stacks, report);
  if (!columns.cpu && !columns.offcpu && profile.default_type < profile.types.size() &&
      profile.default_type != columns.allocated) {
    FindPlainHotspots(profile, selected, stacks, report);
  }
  WeighTrust(profile, selected, columns, stacks, processes, report.trust);
  if (const Selector within = selector.WithinProcesses(profile.label_types);
      !within.empty() && !processes.empty()) {
    report.trust.notes.push_back(fmt::format(
        "The tables hold only the time that matches {}. Findings go by all of a thread's time.",
        within.ToString()));
  }
  report.trust.judged = !processes.empty() && report.trust.blind_spots.empty();
  ListProcesses(std::move(processes), report);
  return report;
}

}  // namespace
}  // namespace reporting

Report MakeReport(const Profile& profile, const Selector& selector) {
  return reporting::ReportOn(profile, selector, reporting::StackReader(profile));
}

Report MakeReportWithLines(const Profile& profile, const Selector& selector) {
  Report report =
      reporting::ReportOn(profile, selector, reporting::StackReader(profile, /*with_lines=*/true));
  for (Finding& finding : report.findings) {
    reporting::BlameLine(finding);
    for (Holder& holder : finding.holders) reporting::BlameLine(holder);
  }
  return report;
}

}  // namespace everflame

#include "userspace/analysis/report.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "userspace/analysis/report_findings.h"
#include "userspace/analysis/sample_units.h"
#include "userspace/base/text.h"
#include "userspace/profile/comments.h"
#include "userspace/profile/names.h"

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
  const auto name = [&](Profile::StringId id) { return AbslView(stacks.FunctionName(id)); };
  for (const ProcessDigest& process : processes) {
    for (const ThreadDigest& thread : process.threads) {
      for (const Stretch& stretch : thread.stretches) {
        if (stretch.state == kStopped) blocked["[stopped]"] += stretch.seconds;
        // Where these struck is chance.
        if (stretch.state == kRunQueue || stretch.state == "gc_pause" ||
            stretch.state == "safepoint" || stretch.state == kStopped ||
            stretch.state == kInterrupt) {
          continue;
        }
        const StackFacts& facts = stacks.Facts(stretch.stack);
        // Every wait ends in the scheduler, so its leaf says nothing.
        (stretch.running() ? running[name(facts.leaf)] : blocked[name(facts.site)]) +=
            stretch.seconds;
        seconds += stretch.seconds;
        if (facts.truncated) truncated += stretch.seconds;
      }
    }
    for (const Allocation& each : process.allocations) {
      allocated[name(stacks.Facts(each.stack).site)] += each.bytes;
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
void FindPlainHotspots(const Profile& profile, const StackReader& stacks, Report& report) {
  const auto& [type, unit] = profile.types[profile.default_type];
  const double seconds_each = SecondsPerUnit(unit);
  AmountsByName amounts;
  double truncated = 0;
  for (const Profile::Sample& sample : profile.samples) {
    const double amount = static_cast<double>(sample.values[profile.default_type]) *
                          (seconds_each > 0 ? seconds_each : 1);
    if (amount <= 0) continue;
    const StackFacts& facts = stacks.Facts(sample.stack);
    amounts[AbslView(stacks.FunctionName(unit == "count" ? facts.leaf : facts.site))] += amount;
    if (facts.truncated) truncated += amount;
  }
  AddHotspots({"Most " + NameText(type), type, seconds_each > 0 ? "seconds" : unit}, amounts,
              report);
  if (truncated > 0) report.trust.truncated_share = truncated / report.hotspots.back().total;
}

// Why a finding may be missing, if there is a reason.
std::optional<std::string> LimitOfFindings(const Profile& profile, const Columns& columns,
                                           const std::vector<ProcessDigest>& processes,
                                           bool judged) {
  if (!columns.cpu && !columns.offcpu) {
    return "The profile has no CPU or off-CPU time, so it cannot show what threads did.";
  }
  if (profile.duration_ns <= 0 && !judged) {
    return "The profile does not say how long it lasted, so nothing in it can be judged.";
  }
  if (profile.duration_ns > 0 && profile.duration_ns < 1'000'000'000) {
    return "Findings need at least a second.";
  }
  if (!judged)
    return "Findings need a process that lives for a second, and a quarter of the profile or 30 s.";
  const bool has_threads = std::ranges::any_of(
      processes, [](const ProcessDigest& process) { return process.times.threads > 0; });
  if (!columns.offcpu) {
    return fmt::format("The profile has no off-CPU time{}, so waits{} cannot be found.",
                       has_threads ? "" : " and no threads",
                       has_threads ? "" : " and busy threads");
  }
  if (!columns.cpu) return "The profile has no CPU time, so busy threads cannot be found.";
  return std::nullopt;
}

void CountSamples(const Profile& profile, const Columns& columns, Trust& trust) {
  const std::optional<size_t> type = profile.FindType(names::kSamples);
  if (!type || !columns.cpu) return;
  int64_t count = 0;
  for (const Profile::Sample& sample : profile.samples) {
    count = SaturatingAdd(count, std::max<int64_t>(0, sample.values[*type]));
  }
  trust.samples = count;
  if (count == 0 || count >= 100) return;
  trust.notes.push_back(
      fmt::format("With so few samples, a function's share of the CPU may be off by {:.0f} points.",
                  100 / std::sqrt(static_cast<double>(count))));
}

// Returns the share of the column's time that has no stack.
double NoteMissingStacks(const Profile& profile, const StackReader& stacks, Columns::Time column,
                         std::string_view title, Trust& trust) {
  double all = 0;
  double missing = 0;
  for (const Profile::Sample& sample : profile.samples) {
    const double amount = std::max(0.0, static_cast<double>(sample.values[column.index]));
    all += amount;
    if (stacks.Facts(sample.stack).is_missing()) missing += amount;
  }
  const double share = all > 0 ? missing / all : 0;
  if (share >= 0.1) {
    trust.notes.push_back(
        fmt::format("No stack was seen for {} of the {} time. It counts for its threads, but for "
                    "no function.",
                    PercentText(share), title));
  }
  return share;
}

// The counts are of the whole recording, so they can only rank the reasons.
void NoteWhyStacksAreCut(Trust& trust) {
  if (trust.truncated_share < 0.01 || trust.truncated_stacks.empty()) return;
  const auto& [reason, count] =
      *std::ranges::max_element(trust.truncated_stacks, {}, [](auto& row) { return row.second; });
  constexpr std::pair<std::string_view, std::string_view> kExplanations[] = {
      {"too_deep", "they are deeper than --max-depth"},
      {"beyond_copy", "they are larger than the 256 KiB that a sample holds, and kept changing"},
      {"stack_unreadable", "some of their pages could not be read, as when they are swapped out"},
      {"no_unwind_data", "they pass through code without unwind data"},
      {"unmapped_code", "they lead to code that was not known to be mapped"},
      {"bad_frame", "they contradict their unwind data"},
      {"code_replaced", "a JVM replaced its code, or exited, before they were read"},
      {"runtime_too_slow", "reading a JVM took too long"},
      {"exit_or_exec", "they were taken inside exit or exec"}};
  for (const auto& [name, explanation] : kExplanations) {
    if (name != reason) continue;
    trust.notes.push_back(fmt::format("Stacks were cut mostly because {}.", explanation));
  }
}

void ReadComments(const Profile& profile, Trust& trust) {
  constexpr size_t kMaxWarnings = 12;
  for (const std::string_view comment : profile.comments) {
    const std::optional<CountComment> counted = ParseCountComment(comment);
    if (counted && comment.starts_with(kLostComment)) {
      trust.lost_samples = SaturatingAdd(trust.lost_samples, counted->count);
    } else if (counted && comment.starts_with(kTruncatedComment)) {
      trust.truncated_stacks[std::string(Utf8Prefix(counted->reason(), 64))] = counted->count;
    } else if (!counted && trust.warnings.size() < kMaxWarnings) {
      trust.warnings.emplace_back(Utf8Prefix(comment, 400));
    }
  }
}

}  // namespace
}  // namespace reporting

std::vector<std::string> Trust::NotesAndWarnings() const {
  std::vector<std::string> all = notes;
  all.insert(all.end(), warnings.begin(), warnings.end());
  return all;
}

Report MakeReport(const Profile& profile) {
  Report report{.start_unix_ns = profile.start_unix_ns,
                .duration_seconds = std::max(0.0, static_cast<double>(profile.duration_ns) / 1e9)};
  const reporting::StackReader stacks(profile);
  const reporting::Columns columns = reporting::FindColumns(profile);
  std::vector<reporting::ProcessDigest> processes = DigestProcesses(profile, columns, stacks);
  report.findings = RankFindings(processes, stacks, report.duration_seconds);
  report.trust.judged = std::ranges::any_of(processes, [&](const auto& process) {
    return reporting::CanBeJudged(process, report.duration_seconds);
  });
  reporting::FindHotspots(processes, stacks, report);
  if (!columns.cpu && !columns.offcpu && profile.default_type < profile.types.size() &&
      profile.default_type != columns.allocated) {
    reporting::FindPlainHotspots(profile, stacks, report);
  }

  const std::optional<std::string> limit =
      reporting::LimitOfFindings(profile, columns, processes, report.trust.judged);
  if (limit && !profile.samples.empty()) report.trust.notes.push_back(*limit);
  if (columns.cpu) {
    report.trust.no_stack_share =
        reporting::NoteMissingStacks(profile, stacks, *columns.cpu, "CPU", report.trust);
  }
  if (columns.offcpu) {
    reporting::NoteMissingStacks(profile, stacks, *columns.offcpu, "off-CPU", report.trust);
  }
  reporting::CountSamples(profile, columns, report.trust);
  reporting::ReadComments(profile, report.trust);
  reporting::NoteWhyStacksAreCut(report.trust);

  for (reporting::ProcessDigest& process : processes) {
    if (process.threads.empty()) continue;
    if (report.processes.size() == Report::kMaxProcesses) {
      report.trust.notes.push_back(fmt::format("Only the {} busiest of {} processes are listed.",
                                               Report::kMaxProcesses, processes.size()));
      break;
    }
    std::vector<GroupTimes>& groups = process.times.groups;
    groups.resize(std::min(groups.size(), Report::kMaxGroups));
    report.processes.push_back(std::move(process.times));
  }
  return report;
}

}  // namespace everflame

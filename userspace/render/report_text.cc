#include "userspace/render/report_text.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_join.h>
#include <absl/time/time.h>
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <span>

#include "userspace/base/text.h"
#include "userspace/profile/schema.h"
#include "userspace/render/amount_text.h"
#include "userspace/render/columns.h"

namespace everflame {
namespace {

constexpr size_t kReportColumns = 100;
constexpr size_t kTimesNameColumns = 30;
constexpr const char* kNoSamples = "The profile has no samples.\n";

template <typename Item>
std::span<const Item> FirstOf(const std::vector<Item>& items, size_t count) {
  return std::span(items).first(std::min(items.size(), count));
}

// Breaks lines between words. Bytes are counted, of which a character has no fewer than columns.
std::string Paragraph(std::string_view lead, std::string_view text) {
  std::string lines(lead);
  size_t used = lead.size();
  for (const std::string_view raw : Split(text, ' ')) {
    const std::string word = ShortenToColumns(raw, kReportColumns - lead.size());
    if (used > lead.size() && used + 1 + word.size() > kReportColumns) {
      lines.append("\n").append(lead.size(), ' ');
      used = lead.size();
    } else if (used > lead.size()) {
      lines += ' ';
      ++used;
    }
    lines += word;
    used += word.size();
  }
  return lines + "\n";
}

// Of a finding or of a process's times. Empty if the profile does not tell processes apart.
template <typename About>
std::string ProcessTitle(const Report& report, const About& about) {
  std::vector<std::string> words = {about.process};
  const std::string& owner = about.pod.empty() ? about.service_name : about.pod;
  if (!owner.empty() && owner != about.process) words.push_back("of " + owner);
  if (about.pid) words.push_back(fmt::format("[{}]", *about.pid));
  const auto is_elsewhere = [&](const ProcessTimes& other) { return other.node != about.node; };
  if (std::ranges::any_of(report.processes, is_elsewhere)) words.push_back("on " + about.node);
  std::erase(words, "");
  return absl::StrJoin(words, " ");
}

// Where room is short, the service says more than the process, and a class more than its package.
std::string RowTitle(const Report& report, ProcessTimes process) {
  const std::string title = ProcessTitle(report, process);
  if (title.size() <= kTimesNameColumns) return title.empty() ? "(all)" : title;
  std::string& owner = process.pod.empty() ? process.service_name : process.pod;
  const size_t last_word = owner.rfind('.') + 1;
  if (absl::ascii_isupper(owner[last_word])) owner.erase(0, last_word);
  if (!owner.empty()) process.process = owner;
  return ProcessTitle(report, process);
}

// Down to `function`, unless that is far.
std::string StackLines(const std::vector<std::string>& stack, std::string_view function = {}) {
  constexpr size_t kFrames = 3;
  constexpr size_t kMostFrames = 6;
  const auto is_it = [&](const std::string& frame) { return frame.starts_with(function); };
  const size_t depth = std::ranges::find_if(stack, is_it) - stack.begin() + 1;
  std::string lines;
  for (const std::string& frame :
       FirstOf(stack, depth <= kMostFrames ? std::max(depth, kFrames) : kFrames)) {
    lines += fmt::format("     at {}\n", ShortenToColumns(frame, kReportColumns - 8));
  }
  return lines;
}

std::string FindingLines(const Report& report, size_t index, bool in_full) {
  const Finding& finding = report.findings[index];
  const std::string title = ProcessTitle(report, finding);
  std::string lines = Paragraph(
      fmt::format("{}. ", index + 1),
      fmt::format("{}{}: {}", finding.kind, title.empty() ? "" : " in " + title, finding.summary));
  if (!in_full) return lines;
  // A reader cannot change a compiler's insides, or where a thread was preempted or stopped.
  constexpr std::array<std::string_view, 4> kStackless = {"jit", "runqueue", "throttled",
                                                          "stopped"};
  if (std::ranges::count(kStackless, finding.kind) == 0) lines += StackLines(finding.stack);
  for (const Holder& holder : finding.holders) {
    lines += Paragraph("   ", fmt::format("Waiting for \"{}\":", holder.thread));
    lines += StackLines(holder.stack, holder.function);
  }
  return lines + Paragraph("   ", finding.advice);
}

std::string NoFindingsLines(const Trust& trust) {
  if (trust.blind_spots.empty()) return "No findings.\n";
  std::string lines = trust.blind_spots[0].kind == BlindSpot::kTooLittleData
                          ? "Too little data for findings.\n"
                          : "The report cannot tell whether anything is wrong.\n";
  for (const BlindSpot& spot : trust.blind_spots) lines += Paragraph("- ", spot.note);
  return lines;
}

std::string FindingsSection(const Report& report, size_t in_full, size_t listed) {
  if (report.findings.empty()) return NoFindingsLines(report.trust);
  std::string lines;
  const size_t shown = std::min(listed, report.findings.size());
  for (size_t i = 0; i < shown; ++i) lines += FindingLines(report, i, i < in_full);
  if (shown == report.findings.size()) return lines;
  return lines + fmt::format("The JSON report has {} more.\n", report.findings.size() - shown);
}

std::string SecondsCell(double seconds) {
  if (seconds < 0.005) return fmt::format("{:>8}", "-");
  if (seconds >= 1e7) return fmt::format("{:8.1e}", seconds);
  return fmt::format("{:8.{}f}", seconds, seconds < 100 ? 2 : 0);
}

// Of a process, or of a group of its threads.
template <typename Times>
std::string TimesRow(std::string_view indent, std::string_view name, const Times& times) {
  constexpr std::string_view kStates[] = {states::kRunning, states::kRunQueue, states::kLock,
                                          states::kGcPause, states::kDisk,     states::kNetwork};
  std::array<double, std::size(kStates) + 1> cells{};
  for (const auto& [state, seconds] : times.state_seconds) {
    const std::string_view column = state == states::kThrottled ? states::kRunQueue : state;
    cells[std::ranges::find(kStates, column) - std::begin(kStates)] += seconds;
  }
  const size_t room = kTimesNameColumns - indent.size();
  std::string row =
      fmt::format("{}{}{:>6}", indent, FitToColumns(ShortenToColumns(name, room), room),
                  times.threads > 0 ? std::to_string(times.threads) : "");
  for (const double seconds : cells) row += SecondsCell(seconds);
  return row + SecondsCell(times.idle_seconds) + "\n";
}

template <typename Times>
void AddTimes(const Times& times, GroupTimes& sum) {
  sum.threads += times.threads;
  sum.idle_seconds += times.idle_seconds;
  for (const auto& [state, seconds] : times.state_seconds) sum.state_seconds[state] += seconds;
}

double BusySeconds(const StateSeconds& states) {
  double busy = 0;
  for (const auto& [state, seconds] : states) busy += seconds;
  return busy;
}

std::string GroupRows(const ProcessTimes& process, size_t count) {
  if (process.groups.size() < 2 || count == 0) return {};
  const double least = BusySeconds(process.state_seconds) / 100;
  std::string rows;
  GroupTimes rest;
  AddTimes(process, rest);
  size_t shown = 0;
  for (const GroupTimes& group : FirstOf(process.groups, count)) {
    if (BusySeconds(group.state_seconds) <= least) break;
    rows += TimesRow("  ", group.name, group);
    ++shown;
    rest.threads -= group.threads;
    rest.idle_seconds -= group.idle_seconds;
    for (const auto& [state, seconds] : group.state_seconds) rest.state_seconds[state] -= seconds;
  }
  if (shown == 0 || shown == process.groups.size()) return rows;
  return rows + TimesRow("  ", "(other threads)", rest);
}

GroupTimes SumOfProcesses(std::span<const ProcessTimes> processes) {
  GroupTimes sum;
  for (const ProcessTimes& process : processes) AddTimes(process, sum);
  return sum;
}

std::string TimesSection(const Report& report, bool with_groups) {
  constexpr size_t kProcesses = 4;
  if (report.processes.empty()) return {};
  std::string lines =
      fmt::format("{:<29}{:>7}{:>8}{:>8}{:>8}{:>8}{:>8}{:>8}{:>8}{:>8}\n", "Thread time in seconds",
                  "threads", "running", "queued", "lock", "GC", "disk", "network", "other", "idle");
  const double all = BusySeconds(SumOfProcesses(report.processes).state_seconds);
  std::span<const ProcessTimes> shown = FirstOf(report.processes, kProcesses + 1);
  if (shown.size() < report.processes.size()) shown = shown.first(kProcesses);
  for (const ProcessTimes& process : shown) {
    lines += TimesRow("", RowTitle(report, process), process);
    // The rows for groups are shared out as the time is.
    const double share = all > 0 ? BusySeconds(process.state_seconds) / all : 0;
    if (with_groups) lines += GroupRows(process, static_cast<size_t>(share * 6 + 0.3));
  }
  const auto rest = std::span(report.processes).subspan(shown.size());
  if (rest.empty()) return lines;
  return lines + TimesRow("", fmt::format("({} more)", rest.size()), SumOfProcesses(rest));
}

std::string HotspotLines(const Hotspots& table, size_t rows) {
  std::string lines = Paragraph(
      "", fmt::format("{} ({} in all)", table.title, AmountText(table.total, table.unit)));
  for (const Hotspots::Row& row : FirstOf(table.rows, rows)) {
    lines += fmt::format("{:>11} {:5.1f} %  {}\n", AmountText(row.amount, table.unit),
                         100 * row.amount / table.total,
                         ShortenToColumns(row.name, kReportColumns - 21));
  }
  return lines;
}

std::string HotspotsSection(const Report& report) {
  std::string lines;
  for (const Hotspots& table : report.hotspots) {
    const Hotspots& first = report.hotspots[0];
    if (table.unit == first.unit && table.total < first.total / 20) continue;
    lines += HotspotLines(table, report.processes.empty() ? 8 : &table == &first ? 4 : 2);
  }
  return lines;
}

std::string TrustSection(const Report& report, const std::vector<std::string>& notes) {
  constexpr size_t kNotes = 3;
  const Trust& trust = report.trust;
  std::vector<std::string> facts;
  if (report.duration_seconds > 0)
    facts.push_back(fmt::format("{:.1f} s", report.duration_seconds));
  if (report.duration_seconds > 0 && report.start_unix_ns > 0) {
    facts[0] += absl::FormatTime(" from %Y-%m-%dT%H:%M:%SZ",
                                 absl::FromUnixNanos(report.start_unix_ns), absl::UTCTimeZone());
  }
  if (trust.samples) facts.push_back(fmt::format("{} CPU samples", *trust.samples));
  if (trust.samples || trust.lost_samples > 0) {
    facts.push_back(fmt::format("{} lost", trust.lost_samples));
  }
  facts.push_back(fmt::format("{:.1f} % in cut stacks", 100 * trust.truncated_share));
  std::string lines = Paragraph("Trust: ", absl::StrJoin(facts, ", ") + ".");
  if (!report.findings.empty()) {
    for (const BlindSpot& spot : trust.blind_spots) lines += Paragraph("       ", spot.note);
  }
  for (const std::string& note : FirstOf(notes, kNotes)) lines += Paragraph("       ", note);
  return lines;
}

std::string JoinSections(const Report& report, const std::vector<std::string>& notes,
                         std::vector<std::string> sections) {
  if (report.processes.empty() && report.hotspots.empty()) {
    std::string lines = kNoSamples;
    for (const std::string& note : notes) lines += Paragraph("", note);
    return lines;
  }
  std::erase(sections, "");
  return absl::StrJoin(sections, "\n");
}

}  // namespace

std::string ReportText(const Report& report) {
  std::vector<std::string> notes = report.trust.notes;
  notes.insert(notes.end(), report.trust.warnings.begin(), report.trust.warnings.end());
  return JoinSections(report, notes,
                      {FindingsSection(report, /*in_full=*/2, /*listed=*/4),
                       TimesSection(report, /*with_groups=*/true), HotspotsSection(report),
                       TrustSection(report, notes)});
}

std::string ReportHeadlines(const Report& report) {
  const std::vector<std::string>& notes = report.trust.notes;
  return JoinSections(
      report, notes,
      {TimesSection(report, /*with_groups=*/false), HotspotsSection(report),
       FindingsSection(report, /*in_full=*/0, /*listed=*/3) + TrustSection(report, notes)});
}

}  // namespace everflame

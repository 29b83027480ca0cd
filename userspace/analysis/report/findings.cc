#include "userspace/analysis/report/findings.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <span>

#include "userspace/base/text.h"

namespace everflame::reporting {
namespace {

void PlaceInProcess(const ProcessDigest& process, Finding& finding) {
  finding.process = process.times.process;
  finding.pid = process.times.pid;
  finding.node = process.times.node;
  finding.service_name = process.times.service_name;
  finding.pod = process.times.pod;
  finding.selector = SelectorOf(process.conditions + finding.selector);
}

// A wait for another process only shows that process's work, so whatever was found there comes
// first.
void RankWorkBeforeWaits(const CulpritFinder& culprits, std::vector<Candidate>& all) {
  std::vector<std::set<ProcessId>> behind;
  std::map<ProcessId, Candidate*> best_work;
  for (Candidate& each : all) {
    behind.push_back(each.awaited ? culprits.ProcessesBehind(*each.awaited)
                                  : std::set<ProcessId>());
    const std::string_view kind = each.finding.kind;
    if (!behind.back().empty() || kind == "jit" || kind == "stuck" || each.score <= 0) continue;
    Candidate*& best = best_work[each.process];
    // That it queues says little of what its work is.
    const auto merit = [](const Candidate& one) {
      return std::pair(one.finding.kind != "runqueue", one.score);
    };
    if (best == nullptr || merit(each) > merit(*best)) best = &each;
  }
  std::set<ProcessId> has_sentence;
  for (size_t i = 0; i < all.size(); ++i) {
    for (const ProcessId& process : behind[i]) {
      const auto work = best_work.find(process);
      if (work == best_work.end()) continue;
      all[i].score = std::min(all[i].score, 0.99 * work->second->score);
      if (!has_sentence.insert(process).second) continue;
      const Finding& wait = all[i].finding;
      work->second->finding.summary +=
          fmt::format(" {} [{}] waited {} for this process, in {}.", NameText(wait.process),
                      wait.pid.value_or(0), SecondsText(wait.seconds),
                      NameText(all[i].awaited.value_or(Awaited{}).function));
    }
  }
}

// The stall tells the same, and when.
void DropWaitsThatAreStalls(std::vector<Candidate>& all, size_t first) {
  std::map<std::pair<std::string_view, std::string_view>, double> stalled;
  const auto place = [](const Awaited& waits) { return std::pair(waits.state, waits.function); };
  for (const Candidate& each : std::span(all).subspan(first)) {
    if (each.awaited && each.finding.kind == "stall")
      stalled[place(*each.awaited)] += each.finding.seconds;
  }
  const auto is_repeat = [&](const Candidate& each) {
    return each.awaited && each.finding.kind != "stall" &&
           stalled[place(*each.awaited)] >= 0.8 * each.finding.seconds;
  };
  all.erase(std::remove_if(all.begin() + static_cast<ptrdiff_t>(first), all.end(), is_repeat),
            all.end());
}

}  // namespace

void SiteTally::Add(Profile::Id stack, double amount, bool selected) {
  total_ += amount;
  selected_ |= selected;
  if (stacks_->Facts(stack).is_missing()) return;
  const Profile::StringId name = stacks_->Facts(stack).site;
  Site& site = sites_[name];
  site.name = name;
  site.amount += amount;
  site.selected |= selected;
  Line line = LineOf(stack);
  line.amount += amount;
  if (amount > line.stack_amount) line = {line.amount, stack, amount};
  LineOf(stack) = line;
  if (!site.stack || line.amount >= LineOf(*site.stack).amount) site.stack = line.stack;
}

SiteTally::Line& SiteTally::LineOf(Profile::Id stack) {
  const StackFacts& facts = stacks_->Facts(stack);
  return lines_[{facts.site, facts.site_line ? facts.site_line->number : 0}];
}

std::vector<SiteTally::Site> SiteTally::Top(size_t count) const {
  std::vector<Site> top;
  for (const auto& [name, site] : sites_) top.push_back(site);
  count = std::min(count, top.size());
  std::ranges::partial_sort(top, top.begin() + static_cast<ptrdiff_t>(count), {},
                            [](const Site& site) { return std::pair(-site.amount, site.name); });
  top.resize(count);
  return top;
}

SiteTally::Site SiteTally::Heaviest() const { return sites_.empty() ? Site{} : Top(1)[0]; }

std::string SecondsText(double seconds) {
  return fmt::format("{:.{}f} s", seconds, seconds < 1 ? 2 : seconds < 100 ? 1 : 0);
}

std::string PercentText(double share) {
  return fmt::format("{:.0f} %", 100 * std::min(share, 1.0));
}

std::string NameText(std::string_view name) {
  const std::string_view start = Utf8Prefix(name, 120);
  return std::string(start) + (start.size() < name.size() ? "..." : "");
}

std::string ShareOfSiteText(const SiteTally& sites, const StackReader& stacks,
                            std::string_view preposition) {
  const SiteTally::Site site = sites.Heaviest();
  // The rest may have no stack.
  if (!site.stack || site.amount < 0.01 * sites.total()) return {};
  return fmt::format("; {} of it {} {}", PercentText(site.amount / sites.total()), preposition,
                     NameText(stacks.FunctionName(site.name)));
}

bool HasEnoughData(const ProcessDigest& process) {
  if (process.threads.empty() && process.allocations.empty()) return false;
  // A build starts many compilers that each fill a core for a moment.
  return process.span_seconds >= std::clamp(process.period_seconds / 4, 1.0, 30.0);
}

void RankFindings(const std::vector<ProcessDigest>& processes, const StackReader& stacks,
                  const Selector& selector, Report& report) {
  constexpr int kMaxAlike = 3;
  const CpuUsers cpu_users(stacks.profile());
  const std::vector<Stall> stalls = FindStalls(stacks.profile(), selector);
  std::vector<Candidate> all;
  for (const ProcessDigest& process : processes) {
    if (!HasEnoughData(process)) continue;
    const size_t first = all.size();
    FindBusyThreads(process, stacks, all);
    FindWaits(process, stacks, all);
    FindCpuWaits(process, cpu_users, stacks, all);
    FindRuntimeCosts(process, stacks, all);
    DescribeStalls(process, stacks, stalls, all);
    DropWaitsThatAreStalls(all, first);
    for (size_t i = first; i < all.size(); ++i) {
      PlaceInProcess(process, all[i].finding);
      all[i].process = process.id;
      // Every machine that is profiled has the profiler on it, and nobody was looking for that.
      all[i].score *= process.times.process == kOwnProcess ? 0 : process.span_seconds;
    }
  }
  // The collector has confirmed these, so any amount of data will do.
  for (const ProcessDigest& process : processes) {
    const size_t first = all.size();
    FindDeadlocks(process, stacks, all);
    for (size_t i = first; i < all.size(); ++i) PlaceInProcess(process, all[i].finding);
  }
  std::optional<CulpritFinder> culprits;
  if (std::ranges::any_of(all, [](const Candidate& each) { return each.awaited.has_value(); })) {
    RankWorkBeforeWaits(culprits.emplace(stacks.profile(), stacks), all);
  }
  std::ranges::sort(all, std::greater(), &Candidate::score);

  std::vector<Finding>& findings = report.findings;
  std::map<std::tuple<std::string_view, std::string, std::string>, int> alike;
  for (Candidate& candidate : all) {
    if (findings.size() == Report::kMaxFindings) break;
    const Finding& finding = candidate.finding;
    if (!candidate.selected ||
        ++alike[{finding.kind, finding.process, finding.service_name}] > kMaxAlike)
      continue;
    if (candidate.stack) {
      candidate.finding.stack = stacks.Frames(*candidate.stack);
      candidate.finding.function = stacks.Text(stacks.Facts(*candidate.stack).site);
    }
    if (culprits && candidate.awaited)
      NameCulprit(*culprits, *candidate.awaited, candidate.finding);
    findings.push_back(std::move(candidate.finding));
  }
  if (!findings.empty() || all.empty()) return;
  report.trust.blind_spots.push_back(
      {"selection",
       fmt::format("The selector leaves out the time in which something was found ({}). "
                   "Ask without its conditions on threads and states.",
                   all.front().finding.kind)});
}

}  // namespace everflame::reporting

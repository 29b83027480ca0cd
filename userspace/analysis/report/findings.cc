#include "userspace/analysis/report/findings.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>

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
                  Report& report) {
  constexpr int kMaxAlike = 3;
  std::vector<Candidate> all;
  for (const ProcessDigest& process : processes) {
    if (!HasEnoughData(process)) continue;
    const size_t first = all.size();
    FindBusyThreads(process, stacks, all);
    FindWaits(process, stacks, all);
    FindCpuWaits(process, processes, stacks, all);
    FindRuntimeCosts(process, stacks, all);
    for (size_t i = first; i < all.size(); ++i) {
      PlaceInProcess(process, all[i].finding);
      // Every machine that is profiled has the profiler on it, and nobody was looking for that.
      all[i].score *= process.times.process == kOwnProcess ? 0 : process.span_seconds;
    }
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

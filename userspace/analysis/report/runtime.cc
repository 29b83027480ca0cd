#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "userspace/analysis/report/findings.h"
#include "userspace/profile/names.h"

namespace everflame::reporting {
namespace {

// The CPU that the collector or the compiler took.
struct ActivityCost {
  SiteTally sites;
  double share = 0;  // Of the process's CPU time.
  double cores = 0;  // That it wanted, on average.
};

ActivityCost CostOf(Activity activity, const ProcessDigest& process, const StackReader& stacks) {
  ActivityCost cost{SiteTally(stacks)};
  for (const ThreadDigest& thread : process.threads) {
    for (const Stretch& stretch : thread.stretches) {
      if (stretch.activity != activity || stretch.blocked()) continue;
      cost.cores += stretch.seconds / process.span_seconds;
      if (stretch.running()) cost.sites.Add(stretch);
    }
  }
  if (cost.sites.total() > 0) cost.share = cost.sites.total() / process.running_seconds;
  return cost;
}

std::string CostText(const ActivityCost& cost) {
  return fmt::format("took {} of CPU time, {} of the process's", SecondsText(cost.sites.total()),
                     PercentText(cost.share));
}

// A pause stops all threads at once, so it lasts as long as the longest wait, not as their sum.
double SecondsPaused(std::string_view state, const ProcessDigest& process, SiteTally& sites) {
  double paused = 0;
  for (const ThreadDigest& thread : process.threads) {
    const double before = sites.total();
    for (const Stretch& stretch : thread.stretches) {
      if (stretch.state == state) sites.Add(stretch);
    }
    if (!thread.pooled) paused = std::max(paused, sites.total() - before);
  }
  return paused;
}

void FindStop(const ProcessDigest& process, const StackReader& stacks,
              std::vector<Candidate>& found) {
  SiteTally sites(stacks);
  double stopped = SecondsPaused(states::kStopped, process, sites);
  if (stopped == 0) {
    // The threads are pooled, and the number of them follows from their time.
    double lives = 0;
    for (const ThreadDigest& thread : process.threads) lives += thread.life_seconds;
    stopped = sites.total() / std::max(1.0, lives / process.span_seconds);
  }
  const double share = stopped / process.span_seconds;
  if (share < 0.1 && stopped < 5) return;
  found.push_back(
      {.finding = {.kind = "stopped",
                   .summary = fmt::format(
                       "A signal, a tracer or the cgroup freezer stopped it for {} ({} of the "
                       "time).",
                       SecondsText(stopped), PercentText(share)),
                   .advice = "Find what stops it: SIGSTOP or Ctrl-Z, a debugger or strace, or a "
                             "container that was paused or checkpointed.",
                   .seconds = stopped,
                   .selector = Condition(names::kState, states::kStopped),
                   .type = std::string(names::kOffCpu)},
       .score = 1 + std::min(share, 1.0),
       .stack = sites.Heaviest().stack,
       .selected = sites.selected()});
}

SiteTally AllocationSites(const ProcessDigest& process, const StackReader& stacks) {
  SiteTally sites(stacks);
  for (const Allocation& each : process.allocations) sites.Add(each);
  return sites;
}

std::string AllocationAdvice(const ProcessDigest& process, const StackReader& stacks) {
  if (!process.records_allocations) return " Recording with -e alloc shows who allocates.";
  const SiteTally sites = AllocationSites(process, stacks);
  const SiteTally::Site site = sites.Heaviest();
  if (!site.stack) return {};
  return fmt::format(" {} allocates the most, {} of the bytes.",
                     NameText(stacks.FunctionName(site.name)),
                     PercentText(site.amount / sites.total()));
}

void FindGc(const ProcessDigest& process, const StackReader& stacks,
            std::vector<Candidate>& found) {
  SiteTally stopped(stacks);
  const double paused = SecondsPaused(states::kGcPause, process, stopped);
  const ActivityCost cost = CostOf(Activity::kGc, process, stacks);
  const double pause_share = paused / process.span_seconds;
  const bool pauses = pause_share >= 0.1 && cost.share >= 0.1;
  const bool computes =
      cost.share >= 0.25 && cost.cores >= 0.2 && cost.sites.total() >= 0.1 * process.span_seconds;
  if (!pauses && !computes) return;
  Candidate gc{.finding = {.kind = "gc",
                           .summary = "Garbage collection " + CostText(cost),
                           .advice = "Give the heap more room, or keep and allocate less.",
                           .seconds = std::max(paused, cost.sites.total())},
               .score = 1 + std::max(pause_share, computes ? cost.share : 0)};
  if (pause_share >= 0.01) {
    gc.finding.summary += fmt::format(", and stopped the program for {} ({} of the time)",
                                      SecondsText(paused), PercentText(pause_share));
  }
  gc.finding.summary += ".";
  if (process.runtime == "jvm") {
    gc.finding.advice += AllocationAdvice(process, stacks);
    gc.finding.selector = pauses ? Condition(names::kState, states::kGcPause)
                                 : Condition(names::kActivity, activities::kGc);
  }
  gc.finding.type = pauses ? names::kOffCpu : names::kCpu;
  gc.stack = (pauses ? stopped : cost.sites).Heaviest().stack;
  gc.selected = stopped.selected() || cost.sites.selected();
  found.push_back(std::move(gc));
}

void FindJit(const ProcessDigest& process, const StackReader& stacks,
             std::vector<Candidate>& found) {
  const ActivityCost cost = CostOf(Activity::kJit, process, stacks);
  // Every JVM compiles for a moment as it starts.
  if (cost.share < 0.25 || cost.cores < 0.25 || cost.sites.total() < 0.5) return;
  found.push_back(
      {.finding = {.kind = "jit",
                   .summary = fmt::format("The JIT compiler {}.", CostText(cost)),
                   .advice = "That is usual while a JVM warms up. If it lasts, look for generated "
                             "classes or a full code cache.",
                   .seconds = cost.sites.total(),
                   .selector = process.runtime == "jvm"
                                   ? Condition(names::kActivity, activities::kJit)
                                   : "",
                   .type = std::string(names::kCpu)},
       .score = 0.8 + cost.share,
       .stack = cost.sites.Heaviest().stack,
       .selected = cost.sites.selected()});
}

void FindAllocation(const ProcessDigest& process, const StackReader& stacks,
                    std::vector<Candidate>& found) {
  constexpr double kMebibyte = 1 << 20;
  const SiteTally sites = AllocationSites(process, stacks);
  const SiteTally::Site site = sites.Heaviest();
  const double rate = site.amount / kMebibyte / process.span_seconds;
  if (rate < 20 || site.amount < 0.4 * sites.total()) return;

  std::map<std::string_view, double> bytes_by_type;
  for (const Allocation& each : process.allocations) {
    if (stacks.Facts(each.stack).site == site.name) bytes_by_type[each.type] += each.bytes;
  }
  const std::string_view type =
      std::ranges::max_element(bytes_by_type, {}, [](auto& row) { return row.second; })->first;
  double running = 0;
  for (const ThreadDigest& thread : process.threads) {
    for (const Stretch& stretch : thread.stretches) {
      if (stretch.running() && stacks.Facts(stretch.stack).site == site.name) {
        running += stretch.seconds;
      }
    }
  }
  const double share = site.amount / sites.total();
  found.push_back(
      {.finding = {.kind = "allocation",
                   .summary = fmt::format("{} allocated {:.0f} MiB a second, {} of all{}.",
                                          NameText(stacks.FunctionName(site.name)), rate,
                                          PercentText(share),
                                          type.empty() ? "" : ", mostly as " + NameText(type)),
                   .advice = "Reuse these objects, or make fewer of them.",
                   .seconds = running,
                   .type = std::string(names::kAllocSpace)},
       .score = 1 + share / 10,
       .stack = site.stack,
       .selected = site.selected});
}

}  // namespace

void FindRuntimeCosts(const ProcessDigest& process, const StackReader& stacks,
                      std::vector<Candidate>& found) {
  FindStop(process, stacks, found);
  FindGc(process, stacks, found);
  FindJit(process, stacks, found);
  FindAllocation(process, stacks, found);
}

}  // namespace everflame::reporting

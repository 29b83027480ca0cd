#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <map>
#include <span>

#include "userspace/analysis/report/findings.h"
#include "userspace/profile/names.h"
#include "userspace/profile/pool_name.h"

namespace everflame::reporting {
namespace {

using Siblings = std::span<const ThreadDigest* const>;  // Busiest first.

double RunnableSeconds(const ThreadDigest& thread) {
  return thread.running_seconds + thread.runqueue_seconds;
}

double ThrottledSeconds(const ThreadDigest& thread) {
  double seconds = 0;
  for (const Stretch& stretch : thread.stretches) {
    if (stretch.state == states::kThrottled) seconds += stretch.seconds;
  }
  return seconds;
}

// It hardly ever blocks. One that seldom gets the CPU is starved rather than pinned, and more cores
// do help one that a quota holds back.
bool FillsACore(const ThreadDigest& thread, const ProcessDigest& process) {
  return thread.life_seconds >= process.span_seconds / 2 &&
         RunnableSeconds(thread) - ThrottledSeconds(thread) >= 0.9 * thread.life_seconds &&
         thread.running_seconds >= thread.life_seconds / 3;
}

double RunningSeconds(Siblings threads) {
  double seconds = 0;
  for (const ThreadDigest* thread : threads) seconds += thread->running_seconds;
  return seconds;
}

// From 0 to 1: how much of their CPU time two sets of threads spend in the same code.
double CodeInCommon(Siblings left, Siblings right, const StackReader& stacks) {
  using Call = std::pair<Profile::StringId, Profile::StringId>;
  absl::flat_hash_map<Call, std::array<double, 2>> shares;
  for (const size_t side : {0, 1}) {
    const Siblings threads = side == 0 ? left : right;
    const double total = RunningSeconds(threads);
    for (const ThreadDigest* thread : threads) {
      for (const Stretch& stretch : thread->stretches) {
        const StackFacts& facts = stacks.Facts(stretch.stack);
        if (!stretch.running() || facts.is_missing()) continue;
        shares[{facts.site, facts.site_caller}][side] += stretch.seconds / total;
      }
    }
  }
  double common = 0;
  for (const auto& [call, share] : shares) common += std::min(share[0], share[1]);
  return common;
}

std::string ThreadText(const ThreadDigest& thread) {
  if (thread.name.empty()) return fmt::format("Thread {}", thread.tid.value_or(0));
  return fmt::format("Thread \"{}\"", NameText(thread.name));
}

// Ends the summary with the function in which the thread ran the most.
Candidate AboutBusyThread(std::string_view kind, const ThreadDigest& thread,
                          const StackReader& stacks, std::string_view summary) {
  SiteTally sites(stacks);
  for (const Stretch& stretch : thread.stretches) {
    if (stretch.running()) sites.Add(stretch);
  }
  return {.finding = {.kind = kind,
                      .summary = fmt::format("{} {}{}.", ThreadText(thread), summary,
                                             ShareOfSiteText(sites, stacks, "in")),
                      .thread = std::string(thread.name),
                      .seconds = thread.running_seconds,
                      .selector = thread.tid ? Condition(names::kTid, std::to_string(*thread.tid))
                                             : Condition(names::kThread, thread.name),
                      .type = std::string(names::kCpu)},
          .stack = sites.Heaviest().stack,
          .selected = sites.selected()};
}

// A few of the siblings do most of a work that all of them do.
std::optional<Candidate> FindSkew(Siblings siblings, const ProcessDigest& process,
                                  const StackReader& stacks) {
  const ThreadDigest& busiest = *siblings[0];
  const auto busy = static_cast<size_t>(std::ranges::count_if(siblings, [&](const auto* thread) {
    return thread->running_seconds >= busiest.running_seconds / 2;
  }));
  const Siblings rest = siblings.subspan(busy);
  const double load = RunnableSeconds(busiest) / process.span_seconds;
  // Go moves goroutines between threads as it likes.
  if (process.runtime == "go" || rest.empty() || busy > std::max<size_t>(1, siblings.size() / 4) ||
      load < 0.3 || busiest.running_seconds < 0.1 * process.span_seconds) {
    return std::nullopt;
  }
  const double others = RunningSeconds(rest);
  const double usual = others / static_cast<double>(rest.size());
  if (usual > busiest.running_seconds / 3 || others < 0.04 * busiest.running_seconds ||
      CodeInCommon(siblings.first(1), rest, stacks) < 0.3) {
    return std::nullopt;
  }
  Candidate skew =
      AboutBusyThread("skew", busiest, stacks,
                      fmt::format("ran for {} ({} of a core), while {} of its siblings averaged {}",
                                  SecondsText(busiest.running_seconds),
                                  PercentText(busiest.running_seconds / process.span_seconds),
                                  rest.size(), SecondsText(usual)));
  skew.finding.advice = "Look for a hot key or an uneven partition. More threads will not help.";
  skew.score = 1 + (1 - usual / busiest.running_seconds) * std::min(load, 1.0);
  return skew;
}

Candidate PinnedThread(const ThreadDigest& thread, const StackReader& stacks) {
  const double share = thread.running_seconds / thread.life_seconds;
  std::string summary =
      fmt::format("used {} of a core for {}", PercentText(share), SecondsText(thread.life_seconds));
  if (const double queued = thread.runqueue_seconds / thread.life_seconds; queued >= 0.05) {
    summary += fmt::format(", and queued for one for another {}", PercentText(queued));
  }
  Candidate pinned = AboutBusyThread("pinned_thread", thread, stacks, summary);
  pinned.finding.advice = "More cores will not help it. Make this code cheaper, or split its work.";
  pinned.score = std::min(share, 1.0);
  return pinned;
}

}  // namespace

void FindBusyThreads(const ProcessDigest& process, const StackReader& stacks,
                     std::vector<Candidate>& found) {
  const auto fills_a_core = [&](const auto* thread) { return FillsACore(*thread, process); };
  std::map<std::string, std::vector<const ThreadDigest*>> groups;
  size_t threads = 0;
  size_t all_full = 0;
  for (const ThreadDigest& thread : process.threads) {
    if (thread.pooled || thread.activity != Activity::kApp) continue;
    groups[PoolName(thread.name)].push_back(&thread);
    ++threads;
    all_full += fills_a_core(&thread) ? 1 : 0;
  }
  for (auto& [name, siblings] : groups) {
    std::ranges::sort(siblings, std::greater(), &ThreadDigest::running_seconds);
    if (std::optional<Candidate> skew = FindSkew(siblings, process, stacks)) {
      found.push_back(*std::move(skew));
      continue;
    }
    // Many busy threads are a program that uses its cores.
    const auto busy = static_cast<size_t>(std::ranges::count_if(siblings, [&](const auto* thread) {
      return RunnableSeconds(*thread) >= process.span_seconds / 2 || fills_a_core(thread);
    }));
    if (busy > std::max<size_t>(1, siblings.size() / 4)) continue;
    if (all_full > std::max<size_t>(2, threads / 4)) continue;
    for (const ThreadDigest* thread : siblings) {
      if (fills_a_core(thread)) found.push_back(PinnedThread(*thread, stacks));
    }
  }
}

}  // namespace everflame::reporting

#include <fmt/format.h>

#include <algorithm>

#include "userspace/analysis/report/cpu_users.h"
#include "userspace/analysis/report/findings.h"
#include "userspace/profile/names.h"

namespace everflame::reporting {
namespace {

SiteTally TimeIn(std::string_view state, const ProcessDigest& process, const StackReader& stacks) {
  SiteTally sites(stacks);
  for (const ThreadDigest& thread : process.threads) {
    for (const Stretch& stretch : thread.stretches) {
      if (stretch.state == state) sites.Add(stretch);
    }
  }
  return sites;
}

Candidate AboutState(std::string_view state, const SiteTally& sites) {
  return {.finding = {.kind = state,
                      .seconds = sites.total(),
                      .selector = Condition(names::kState, state),
                      .type = std::string(names::kOffCpu)},
          .stack = sites.Heaviest().stack,
          .selected = sites.selected()};
}

void FindThrottled(const ProcessDigest& process, const CpuUsers& users, const StackReader& stacks,
                   std::vector<Candidate>& found) {
  const SiteTally sites = TimeIn(states::kThrottled, process, stacks);
  if (sites.total() < 0.1 * process.span_seconds) return;
  const double share = sites.total() / (process.running_seconds + process.runqueue_seconds);
  if (share < 0.1) return;

  Candidate& throttled = found.emplace_back(AboutState(states::kThrottled, sites));
  Finding& finding = throttled.finding;
  finding.quota_cores = users.QuotaOf(process);
  const double used = process.running_seconds / process.span_seconds;
  const std::optional<double> quota = finding.quota_cores;
  finding.summary =
      fmt::format("A CPU quota{} held its threads back for {}",
                  quota ? fmt::format(" of {:g} core{}", *quota, *quota == 1 ? "" : "s") : "",
                  SecondsText(sites.total()));
  if (process.records_cpu) {
    finding.summary += fmt::format(", {} of the time that they wanted a CPU. They got {:.2f} cores",
                                   PercentText(share), used);
  }
  finding.summary += ".";
  finding.advice =
      process.records_cpu && quota && used < 0.7 * *quota
          ? "It stays below the quota on average, so bursts or other processes under the same "
            "quota use it up. Raise the CPU limit, or run fewer threads at once."
          : "Raise the CPU limit of its container, pod or cgroup, or make its work cheaper. More "
            "threads or a quieter node will not help.";
  // Where it takes little of the time, the work that uses the quota up says more.
  throttled.score = 0.75 + share;
}

// The threads that wanted a CPU for long enough to keep others from it.
double CountRivals(const ProcessDigest& process) {
  double count = 0;
  for (const ThreadDigest& thread : process.threads) {
    const double wanted = thread.running_seconds + thread.runqueue_seconds;
    if (wanted < 0.01 * (process.running_seconds + process.runqueue_seconds)) continue;
    count += thread.pooled ? std::max(2.0, thread.life_seconds / process.span_seconds) : 1;
  }
  // Where none stands out, there are over a hundred.
  return count > 0 ? count : static_cast<double>(process.threads.size());
}

// Most first. It leaves out those that hardly ran.
std::vector<std::pair<std::string, double>> MainServices(const CpuUsers::Neighbours& neighbours) {
  constexpr size_t kMaxServices = 8;
  std::vector<std::pair<std::string, double>> services;
  for (const auto& [name, seconds] : neighbours.by_service) {
    if (seconds >= 0.05 * neighbours.seconds) services.emplace_back(name, seconds);
  }
  if (services.empty()) services.assign(neighbours.by_service.begin(), neighbours.by_service.end());
  std::ranges::sort(services, {},
                    [](const auto& row) { return std::pair(-row.second, row.first); });
  services.resize(std::min(services.size(), kMaxServices));
  return services;
}

// Such as "backup (9.0 s), indexer (6.0 s)".
std::string NameNeighbours(const CpuUsers::Neighbours& neighbours, Finding& finding) {
  constexpr size_t kMaxInSummary = 3;
  std::vector<std::string> listed;
  for (const auto& [name, seconds] : MainServices(neighbours)) {
    finding.neighbours[NameText(name)] += seconds;
    if (listed.size() == kMaxInSummary) continue;
    listed.push_back(fmt::format("{} ({})", NameText(name), SecondsText(seconds)));
  }
  const bool are_siblings = neighbours.sibling_seconds > 0.9 * neighbours.seconds;
  return fmt::format("{}{}", are_siblings ? "other processes of " : "", fmt::join(listed, ", "));
}

// Whenever a thread queues, another task has its CPU. So a second on a CPU explains at most one
// second of each waiting thread, and what recorded time cannot explain was somebody else's.
void NameWhoHadTheCpu(const ProcessDigest& process, const CpuUsers& users, Candidate& starved) {
  Finding& finding = starved.finding;
  const CpuUsers::Neighbours neighbours = users.NeighboursOf(process);
  const double rivals = CountRivals(process);
  // Threads that mostly leave even one core free seldom want it all at once.
  const double cores = std::min(1.0, process.running_seconds / process.span_seconds);
  const double by_itself = (rivals - 1) * process.running_seconds * (cores < 0.5 ? cores : 1);
  const double by_neighbours = rivals * neighbours.seconds;
  const double by_own_service = by_itself + rivals * neighbours.sibling_seconds;
  const bool has_neighbours = by_neighbours >= 0.25 * std::max(finding.seconds, by_itself);
  if (has_neighbours) {
    finding.summary +=
        fmt::format(" Meanwhile the CPU went to {}{}.",
                    by_itself > by_neighbours ? "its own other threads, and to " : "",
                    NameNeighbours(neighbours, finding));
  }
  if (by_itself + by_neighbours < 0.7 * finding.seconds) {
    finding.summary +=
        fmt::format(" {} went to tasks that were not recorded or selected, or to the hypervisor.",
                    has_neighbours ? "The rest" : "The CPU");
    finding.advice =
        "To see who had the CPU, record with -a, or ask the agent about the whole node.";
    return;
  }
  if (has_neighbours && by_own_service <= (by_itself + by_neighbours) / 2) {
    finding.advice =
        "Move or limit those neighbours, or raise its CPU request or weight. A higher CPU limit "
        "will not help.";
    return;
  }
  starved.score *= 0.9;  // A service that crowds a CPU comes after its victims.
  finding.advice = fmt::format("Run fewer {}, or give it more cores.",
                               by_itself > by_own_service / 2 ? "threads" : "processes");
  if (has_neighbours) return;
  finding.summary += " Its own threads competed for the CPU; no other recorded service took much.";
  finding.advice +=
      " If the machine has more than it got, check its CPU affinity, and look for neighbours with "
      "record -a.";
}

void FindRunQueue(const ProcessDigest& process, const CpuUsers& users, const StackReader& stacks,
                  std::vector<Candidate>& found) {
  // That it queues says nothing of the programs that it profiles.
  if (process.times.process == kOwnProcess || !process.records_cpu) return;
  const SiteTally sites = TimeIn(states::kRunQueue, process, stacks);
  const double queued = sites.total();
  if (queued < 0.4 * process.span_seconds) return;
  // Under a quota, a free CPU would only use it up sooner.
  const double share = queued / (process.running_seconds + process.runqueue_seconds);
  if (share < 0.4) return;

  Candidate& starved = found.emplace_back(AboutState(states::kRunQueue, sites));
  starved.finding.summary = fmt::format(
      "Threads that were ready waited {} for a CPU and ran for {}: they wanted {:.1f} cores and "
      "got {:.1f}.",
      SecondsText(queued), SecondsText(process.running_seconds),
      (queued + process.running_seconds) / process.span_seconds,
      process.running_seconds / process.span_seconds);
  starved.score = 0.8 * share;
  NameWhoHadTheCpu(process, users, starved);
}

}  // namespace

void FindCpuWaits(const ProcessDigest& process, const CpuUsers& users, const StackReader& stacks,
                  std::vector<Candidate>& found) {
  FindThrottled(process, users, stacks, found);
  FindRunQueue(process, users, stacks, found);
}

}  // namespace everflame::reporting

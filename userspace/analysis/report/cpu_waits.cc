#include <fmt/core.h>

#include "userspace/analysis/report/findings.h"
#include "userspace/profile/names.h"

namespace everflame::reporting {

void FindCpuWaits(const ProcessDigest& process, const std::vector<ProcessDigest>& /*all*/,
                  const StackReader& stacks, std::vector<Candidate>& found) {
  // That it queues says nothing of the programs that it profiles.
  if (process.times.process == kOwnProcess || !process.records_cpu) return;
  SiteTally sites(stacks);
  for (const ThreadDigest& thread : process.threads) {
    for (const Stretch& stretch : thread.stretches) {
      if (stretch.state == states::kRunQueue) sites.Add(stretch);
    }
  }
  const double queued = sites.total();
  if (queued < 0.4 * process.span_seconds) return;
  const double share = queued / (queued + process.running_seconds);
  if (share < 0.4) return;
  found.push_back(
      {.finding = {.kind = "runqueue",
                   .summary = fmt::format(
                       "Threads that were ready waited {} for a CPU and ran for {}: they wanted "
                       "{:.1f} cores and got {:.1f}.",
                       SecondsText(queued), SecondsText(process.running_seconds),
                       (queued + process.running_seconds) / process.span_seconds,
                       process.running_seconds / process.span_seconds),
                   .advice = "Check its CPU limit and its neighbours, or run fewer threads.",
                   .seconds = queued,
                   .selector = Condition(names::kState, states::kRunQueue),
                   .type = std::string(names::kOffCpu)},
       .score = 0.8 * share,
       .stack = sites.Heaviest().stack,
       .selected = sites.selected()});
}

}  // namespace everflame::reporting

#include "userspace/profile/time/stalls.h"

#include <absl/time/time.h>
#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "userspace/analysis/report/findings.h"
#include "userspace/base/clock.h"

namespace everflame::reporting {
namespace {

struct Wording {
  std::string_view state;
  std::string_view waited;  // With a place for the length.
  const char* advice;
};

constexpr Wording kWordings[] = {
    {states::kLock, "waited {} for a lock", "Look at what held the lock at that moment."},
    {states::kNetwork, "waited {} on a socket", "Look at what the peer did at that moment."},
    {states::kDisk, "waited {} for the disk",
     "Look at what else used the device then, or take the call out of this thread."},
    {states::kGcPause, "stood still for {} in a garbage collection",
     "The JVM's GC log says why that collection was so long. A full one calls for more heap."},
    {states::kSafepoint, "stood still for {} at a safepoint",
     "The JVM's safepoint log names the operation, such as a heap dump."},
    {states::kThrottled, "was throttled for {} by its CPU quota",
     "Raise the CPU limit, or spread out the burst of work that used it up."},
    {states::kRunQueue, "waited {} for a CPU", "Look at what had the CPUs at that moment."},
    {states::kStopped, "was stopped for {}",
     "Look for a debugger, a signal or a frozen cgroup at that moment."},
};

std::string LengthText(int64_t ns) {
  return ns < kSecond ? fmt::format("{} ms", ns / kMillisecond) : SecondsText(ToSeconds(ns));
}

std::string MomentText(const Profile& profile, int64_t unix_ns) {
  std::string time =
      absl::FormatTime("%Y-%m-%dT%H:%M:%E3SZ", absl::FromUnixNanos(unix_ns), absl::UTCTimeZone());
  if (!profile.has_all_moments) return time;
  return fmt::format("{}, {:.3f} s into the recording", time,
                     ToSeconds(unix_ns - profile.start_unix_ns));
}

// One that a user would notice comes before the system calls that a program waits in anyway, but
// after a finding about all of that state's time. Waiting for a CPU is a symptom.
double StallScore(const ProcessDigest& process, std::string_view state, double seconds) {
  const double by_length = 0.02 * std::min(seconds, 1.0);
  if (state == states::kRunQueue) return 0.2 + by_length;
  const StateSeconds& times = process.times.state_seconds;
  const auto locked = times.find(states::kLock);
  const bool is_contended = locked != times.end() && locked->second >= process.span_seconds / 4;
  const bool stands_out =
      seconds >= 0.25 && schema::DescribeState(state).is_caused_by_stack() && !is_contended;
  return (stands_out ? 1.7 : 1) + by_length;
}

// `stalls` are those of one place, longest first.
Candidate Describe(const ProcessDigest& process, const StackReader& stacks,
                   const std::vector<const Stall*>& stalls) {
  const Profile& profile = stacks.profile();
  const Stall& longest = *stalls[0];
  const Profile::Sample& sample = profile.samples[longest.sample];
  const SampleLabels labels = ReadLabels(profile, profile.label_sets[sample.labels], stacks);
  const std::string_view site = stacks.Text(stacks.Facts(sample.stack).site);
  const auto* wording = std::ranges::find(kWordings, labels.state, &Wording::state);
  if (wording == std::end(kWordings)) wording = std::end(kWordings) - 1;

  std::string summary =
      fmt::format("At {}, thread \"{}\" {}", MomentText(profile, longest.start_unix_ns),
                  NameText(labels.thread),
                  fmt::format(fmt::runtime(wording->waited), LengthText(longest.length_ns)));
  if (!site.empty()) summary += " in " + NameText(site);
  if (longest.threads > 1) summary += fmt::format(", along with {} more", longest.threads - 1);
  summary += stalls.size() == 1 ? ". That happened once."
                                : fmt::format(". That is the longest of {} stalls.", stalls.size());
  double seconds = 0;
  for (const Stall* stall : stalls) seconds += ToSeconds(stall->waited_ns);

  Candidate candidate{.finding = {.kind = "stall",
                                  .summary = std::move(summary),
                                  .advice = wording->advice,
                                  .thread = std::string(labels.thread),
                                  .seconds = seconds,
                                  .selector = Condition(names::kState, labels.state),
                                  .type = std::string(names::kOffCpu),
                                  .longest_seconds = ToSeconds(longest.length_ns),
                                  .count = std::ssize(stalls),
                                  .start_unix_seconds = ToSeconds(longest.start_unix_ns)},
                      .score = StallScore(process, labels.state, ToSeconds(longest.length_ns)),
                      .stack = sample.stack,
                      .selected = std::ranges::any_of(stalls, &Stall::selected)};
  if (labels.state == states::kLock || labels.state == states::kNetwork) {
    // Of all threads, since the holder wakes only the first.
    candidate.awaited = {
        .process = process.id,
        .state = labels.state,
        .function = site,
        .thread = labels.state == states::kLock ? "" : labels.thread,
        .during = {longest.start_unix_ns, longest.start_unix_ns + longest.length_ns}};
  }
  return candidate;
}

}  // namespace

void DescribeStalls(const ProcessDigest& process, const StackReader& stacks,
                    const std::vector<Stall>& all, std::vector<Candidate>& found) {
  const auto& [node, peer, pid] = process.id;
  const std::string pid_text = process.times.pid ? std::to_string(pid) : "";
  std::map<WaitPlace, std::vector<const Stall*>> by_place;
  for (const Stall& stall : all) {
    const WaitPlace& place = stall.place;
    if (place.pid == pid_text && place.process == process.times.process &&
        place.agent.node == node && place.agent.peer == peer) {
      by_place[place].push_back(&stall);
    }
  }
  for (const auto& [place, stalls] : by_place) found.push_back(Describe(process, stacks, stalls));
}

}  // namespace everflame::reporting

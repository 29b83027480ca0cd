// Puts a finding's culprit into words.
#include <fmt/core.h>

#include <algorithm>

#include "userspace/analysis/report/findings.h"

namespace everflame::reporting {
namespace {

std::string DoingText(const Holder& holder) {
  const auto most =
      std::ranges::max_element(holder.state_seconds, {}, [](auto& row) { return row.second; });
  if (most == holder.state_seconds.end()) return {};
  constexpr std::pair<std::string_view, std::string_view> kPhrases[] = {
      {states::kRunning, "running"},
      {states::kRunQueue, "waiting for a CPU"},
      {states::kThrottled, "throttled by its CPU quota"},
      {states::kSleep, "asleep"},
      {states::kPoll, "polling"},
      {states::kIdle, "waiting for another thread"},
      {states::kGcPause, "stopped for garbage collection"},
      {states::kSafepoint, "stopped at a safepoint"},
      {states::kStopped, "stopped"},
      {states::kOther, "blocked"}};
  const auto* phrase = std::ranges::find(kPhrases, std::string_view(most->first),
                                         [](const auto& row) { return row.first; });
  if (phrase != std::end(kPhrases)) return fmt::format(", mostly {}", phrase->second);
  return fmt::format(", mostly waiting {}", schema::DescribeState(most->first).waits);
}

std::string HoldersText(const Finding& finding, std::string_view state) {
  std::string text;
  std::optional<int64_t> pid = finding.pid;
  for (const Holder& holder : finding.holders) {
    std::string who = fmt::format("\"{}\"", NameText(holder.thread));
    if (std::exchange(pid, holder.pid) != holder.pid) {
      who += fmt::format(" of {} [{}]", NameText(holder.process), holder.pid.value_or(0));
    }
    const std::string where =
        (holder.function.empty() ? "" : " in " + NameText(holder.function)) + DoingText(holder);
    const char* form = " The wait was for {}{}.";
    if (state == states::kLock) form = " It was held by {}{}.";
    if (!text.empty()) form = " That one waited for {}{}.";
    if (holder.state_seconds.empty() && (state != states::kLock || !text.empty())) {
      form = text.empty() ? " The wait was ended by {}{}." : " That one was woken by {}{}.";
    }
    text += fmt::format(fmt::runtime(form), who, where);
  }
  return text;
}

std::string_view AdviceOnHolder(const Finding& finding, std::string_view state) {
  const Holder& last = finding.holders.back();
  if (state != states::kLock) {
    return last.pid == finding.pid ? "That thread sets the pace. Look there."
                                   : "That process sets the pace. Look there.";
  }
  const auto most =
      std::ranges::max_element(last.state_seconds, {}, [](auto& row) { return row.second; });
  if (most == last.state_seconds.end()) return finding.advice;
  const schema::State& doing = schema::DescribeState(most->first);
  if (doing.kind == schema::StateKind::kRunnable) return "The holder lacks CPU time. Give it more.";
  if (doing.kind == schema::StateKind::kRunning) {
    return "Move that work out of the lock, or split the lock. More threads will not help.";
  }
  if (finding.kind == "stuck")
    return "Look for a missing unlock, or for what its holder waits for.";
  return "Do not wait while holding the lock: move that call out of it.";
}

}  // namespace

void NameCulprit(const CulpritFinder& culprits, const Awaited& waits, Finding& finding) {
  finding.lock = culprits.LockOf(waits);
  finding.holders = culprits.Holders(waits, finding.longest_seconds.value_or(finding.seconds));
  if (!finding.lock.empty()) finding.summary += " The lock is " + NameText(finding.lock) + ".";
  if (finding.holders.empty()) return;
  finding.summary += HoldersText(finding, waits.state);
  finding.advice = std::string(AdviceOnHolder(finding, waits.state));
}

}  // namespace everflame::reporting

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "userspace/analysis/report/findings.h"
#include "userspace/profile/names.h"

namespace everflame::reporting {
namespace {

struct Member {
  const ThreadDigest* thread = nullptr;
  Stretch wait;  // Its heaviest in the deadlock, with the seconds of all.
};
using Cycle = std::vector<Member>;

std::optional<Member> AsMember(const ThreadDigest& thread) {
  const auto heaviest = std::ranges::max_element(thread.stretches, {}, [](const Stretch& each) {
    return std::pair(each.in_deadlock, each.seconds);
  });
  if (heaviest == thread.stretches.end() || !heaviest->in_deadlock) return std::nullopt;
  Member member{&thread, *heaviest};
  member.wait.seconds = 0;
  for (const Stretch& stretch : thread.stretches) {
    if (!stretch.in_deadlock) continue;
    member.wait.seconds += stretch.seconds;
    member.wait.selected |= stretch.selected;
  }
  return member;
}

// Each member is followed by its holder. Where a profile has lost the ids, all make one list.
std::vector<Cycle> FindCycles(const ProcessDigest& process) {
  std::map<int64_t, Member> by_tid;
  Cycle without_ids;
  for (const ThreadDigest& thread : process.threads) {
    const std::optional<Member> member = AsMember(thread);
    if (!member) continue;
    if (thread.tid && member->wait.holder_tid) {
      by_tid.emplace(*thread.tid, *member);
    } else {
      without_ids.push_back(*member);
    }
  }
  std::vector<Cycle> cycles;
  while (!by_tid.empty()) {
    Cycle& cycle = cycles.emplace_back();
    for (auto next = by_tid.extract(by_tid.begin()); next;
         next = by_tid.extract(*cycle.back().wait.holder_tid)) {
      cycle.push_back(next.mapped());
    }
  }
  if (cycles.empty() && !without_ids.empty()) cycles.push_back(std::move(without_ids));
  return cycles;
}

using WaitersByHolder = std::multimap<int64_t, int64_t>;

// Each thread counts for the holder that it waited for the longest.
WaitersByHolder FindWaiters(const ProcessDigest& process) {
  WaitersByHolder waiters;
  for (const ThreadDigest& thread : process.threads) {
    const auto wait = std::ranges::max_element(thread.stretches, {}, [](const Stretch& each) {
      return std::tuple(each.in_deadlock, each.holder_tid.has_value(), each.seconds);
    });
    if (thread.tid && wait != thread.stretches.end() && wait->holder_tid && !wait->in_deadlock) {
      waiters.emplace(*wait->holder_tid, *thread.tid);
    }
  }
  return waiters;
}

size_t CountVictims(const Cycle& cycle, WaitersByHolder& waiters) {
  std::vector<int64_t> stuck;
  for (const Member& member : cycle) stuck.push_back(member.thread->tid.value_or(0));
  for (size_t i = 0; i < stuck.size(); ++i) {
    while (const auto waiter = waiters.extract(stuck[i])) stuck.push_back(waiter.mapped());
  }
  return stuck.size() - cycle.size();
}

// Threads that were never named all have their process's name.
std::string ThreadText(std::string_view name, std::optional<int64_t> tid, const Cycle& cycle) {
  const auto has_name = [&](const Member& member) { return member.thread->name == name; };
  const bool needs_id = tid && std::ranges::count_if(cycle, has_name) > 1;
  return fmt::format("\"{}\"{}", NameText(name), needs_id ? fmt::format(" [{}]", *tid) : "");
}

std::string WaitText(const Member& member, const Cycle& cycle, const StackReader& stacks) {
  const Stretch& wait = member.wait;
  std::string text = fmt::format("{} waits in {} for {}",
                                 ThreadText(member.thread->name, member.thread->tid, cycle),
                                 NameText(stacks.FunctionName(stacks.Facts(wait.stack).site)),
                                 wait.lock.empty() ? "a lock" : NameText(wait.lock));
  if (wait.holder_tid && wait.holder_tid == member.thread->tid) {
    return text + ", which it holds itself";
  }
  return wait.holder.empty()
             ? text
             : text + ", held by " + ThreadText(wait.holder, wait.holder_tid, cycle);
}

std::string SummaryOf(const Cycle& cycle, size_t victims, const StackReader& stacks) {
  constexpr size_t kMostTold = 6;
  std::string text;
  for (size_t i = 0; i < std::min(cycle.size(), kMostTold); ++i) {
    text += (i == 0 ? "Thread " : "; ") + WaitText(cycle[i], cycle, stacks);
  }
  if (cycle.size() > kMostTold) text += fmt::format("; and so on for {} threads", cycle.size());
  if (victims == 0) return text + ".";
  return fmt::format("{}. {} other {} stuck behind {}.", text, victims,
                     victims == 1 ? "thread is" : "threads are", cycle.size() == 1 ? "it" : "them");
}

Holder HolderOf(const Member& member, const ProcessDigest& process, const StackReader& stacks) {
  const std::string tid = member.thread->tid ? std::to_string(*member.thread->tid) : "";
  return {.thread = std::string(member.thread->name),
          .process = process.times.process,
          .pid = process.times.pid,
          .stack = stacks.Frames(member.wait.stack),
          .function = std::string(stacks.Text(stacks.Facts(member.wait.stack).site)),
          .state_seconds = {{std::string(states::kLock), member.wait.seconds}},
          .selector = SelectorOf(process.conditions + Condition(names::kTid, tid) +
                                 Condition(names::kDeadlock, "true")),
          .type = std::string(names::kOffCpu)};
}

}  // namespace

void FindDeadlocks(const ProcessDigest& process, const StackReader& stacks,
                   std::vector<Candidate>& found) {
  constexpr double kAboveAllOthers = 1e12;
  constexpr size_t kMostHolders = 5;
  const std::vector<Cycle> cycles = FindCycles(process);
  if (cycles.empty()) return;
  WaitersByHolder waiters = FindWaiters(process);
  for (const Cycle& cycle : cycles) {
    const size_t victims = CountVictims(cycle, waiters);
    const Member& first = cycle.front();
    const bool is_alone = first.wait.holder_tid && first.wait.holder_tid == first.thread->tid;
    Candidate& candidate = found.emplace_back(
        Candidate{.finding = {.kind = "deadlock",
                              .summary = SummaryOf(cycle, victims, stacks),
                              .advice = is_alone ? "Unlock it first, or make the mutex recursive."
                                                 : "Take these locks in the same order everywhere.",
                              .thread = std::string(first.thread->name),
                              .selector = Condition(names::kDeadlock, "true"),
                              .type = std::string(names::kOffCpu),
                              .lock = std::string(first.wait.lock)},
                  .score = kAboveAllOthers + static_cast<double>(cycle.size() + victims),
                  .stack = first.wait.stack});
    Finding& finding = candidate.finding;
    for (const Member& member : cycle) {
      finding.threads.emplace_back(member.thread->name);
      finding.seconds += member.wait.seconds;
      candidate.selected |= member.wait.selected;
      if (&member != &first && first.wait.holder_tid && finding.holders.size() < kMostHolders) {
        finding.holders.push_back(HolderOf(member, process, stacks));
      }
    }
  }
}

}  // namespace everflame::reporting

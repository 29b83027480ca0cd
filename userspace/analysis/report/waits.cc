#include <absl/container/flat_hash_set.h>
#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <span>

#include "userspace/analysis/report/findings.h"
#include "userspace/profile/names.h"
#include "userspace/profile/pool_name.h"

namespace everflame::reporting {
namespace {

using Threads = std::vector<const ThreadDigest*>;

// The name of the one thread, or that of the group to which all belong. Otherwise empty.
std::string CommonName(const Threads& threads) {
  if (threads.size() == 1) return std::string(threads[0]->name);
  const std::string group = PoolName(threads[0]->name);
  const auto in_group = [&](const auto* thread) { return PoolName(thread->name) == group; };
  return std::ranges::all_of(threads, in_group) ? group : "";
}

std::string ThreadsText(const Threads& threads) {
  const std::string name = CommonName(threads);
  const std::string quoted = name.empty() ? "" : fmt::format(" \"{}\"", NameText(name));
  if (std::ranges::any_of(threads, &ThreadDigest::pooled)) return "Threads" + quoted;
  if (threads.size() > 1) return fmt::format("{} threads{}", threads.size(), quoted);
  return name.empty() ? "A thread" : "Thread" + quoted;
}

// The threads that have a stretch of some kind.
template <typename Matches>
Threads ThreadsWith(const Threads& threads, const Matches& matches) {
  Threads with;
  for (const ThreadDigest* thread : threads) {
    if (std::ranges::any_of(thread->stretches, matches)) with.push_back(thread);
  }
  return with;
}

const char* StuckAdvice(std::string_view state, std::string_view site) {
  if (state == states::kDisk) return "Check the device or the mount.";
  if (state != states::kLock) return "Check what should answer it, unless no answer is due.";
  return site.ends_with(".<clinit>")
             ? "Look for a deadlock, such as static initialisers that need each other's classes."
             : "Look for a deadlock, a holder that is blocked, or a missing unlock.";
}

const char* SyscallAdvice(bool computes, std::string_view site) {
  if (computes) return "Make fewer, larger calls: buffer or batch them.";
  return site.starts_with("org.apache.spark.api.python.")
             ? "Spark's Python workers set the pace. Look at the Python function that they run."
             : "The disk or the peer sets the pace. Batch or overlap the calls, or look there.";
}

bool NeverLastsLong(std::string_view state) {
  return schema::DescribeState(state).kind == schema::StateKind::kContended;
}

class WaitFinder {
 public:
  WaitFinder(const ProcessDigest& process, const StackReader& stacks, std::vector<Candidate>& found)
      : process_(process), stacks_(stacks), found_(found) {}

  void FindAll() {
    FindStuck();
    FindLocks();
    FindSyscall();
  }

 private:
  Profile::StringId SiteOf(const Stretch& stretch) const {
    return stacks_.Facts(stretch.stack).site;
  }
  std::string SiteText(Profile::StringId site) const {
    return NameText(stacks_.FunctionName(site));
  }

  // The one wait in which the thread spent its life, if there is one.
  std::optional<Stretch> EndlessWait(const ThreadDigest& thread) const {
    if (thread.pooled || thread.activity != Activity::kApp || thread.stretches.empty() ||
        thread.life_seconds < process_.span_seconds / 2) {
      return std::nullopt;
    }
    Stretch wait = *std::ranges::max_element(thread.stretches, {}, &Stretch::seconds);
    if (stacks_.Facts(wait.stack).is_missing()) return std::nullopt;
    // A loop that sleeps or polls looks the same as one long wait, and so may one that reads.
    const bool awaits_response = wait.traits->kind == schema::StateKind::kPeer ||
                                 (wait.state == states::kIdle && stacks_.Facts(wait.stack).in_task);
    if (!NeverLastsLong(wait.state) && (!awaits_response || thread.running_seconds >= 0.05)) {
      return std::nullopt;
    }
    wait.seconds = 0;
    for (const Stretch& stretch : thread.stretches) {
      if (SiteOf(stretch) != SiteOf(wait) || stretch.state != wait.state) continue;
      if (stretch.was_served && stretch.state == states::kIdle) continue;  // It is a consumer.
      wait.seconds += stretch.seconds;
      wait.selected |= stretch.selected;
    }
    if (wait.seconds < 0.98 * (thread.life_seconds - thread.runqueue_seconds)) return std::nullopt;
    return wait;
  }

  Awaited AwaitedAt(Profile::StringId site, std::string_view state) const {
    return {process_.id, state, stacks_.Text(site), {}, {}, doomed_};
  }

  // The threads of a deadlock, and those that wait behind it. They have a finding of their own.
  std::set<std::optional<int64_t>> FindDoomed() const {
    std::set<std::optional<int64_t>> doomed;
    const auto is_doomed = [&](const Stretch& stretch) {
      return stretch.in_deadlock || (stretch.holder_tid && doomed.contains(stretch.holder_tid));
    };
    constexpr int kMostSteps = 16;
    bool has_grown = true;
    for (int step = 0; has_grown && step < kMostSteps; ++step) {
      has_grown = false;
      for (const ThreadDigest& thread : process_.threads) {
        if (!thread.tid || std::ranges::none_of(thread.stretches, is_doomed)) continue;
        has_grown |= doomed.insert(thread.tid).second;
      }
    }
    return doomed;
  }

  // Leaves in `moving_` the threads that are not stuck.
  void FindStuck() {
    struct Stuck {
      Stretch wait;
      Threads threads;
    };
    std::map<std::pair<Profile::StringId, std::string_view>, Stuck> by_place;
    for (const ThreadDigest& thread : process_.threads) {
      if (doomed_.contains(thread.tid)) continue;
      const std::optional<Stretch> wait = EndlessWait(thread);
      if (!wait) {
        moving_.push_back(&thread);
        continue;
      }
      Stuck& stuck = by_place[{SiteOf(*wait), wait->state}];
      stuck.wait = {.stack = wait->stack,
                    .seconds = stuck.wait.seconds + wait->seconds,
                    .selected = stuck.wait.selected || wait->selected};
      stuck.threads.push_back(&thread);
    }
    // Where others get through, a thread that never does is only the loser of a contended lock.
    absl::flat_hash_set<Profile::StringId> passed;
    for (const ThreadDigest* thread : moving_) {
      for (const Stretch& stretch : thread->stretches) {
        if (stretch.running() || stretch.state == states::kLock) passed.insert(SiteOf(stretch));
      }
    }
    for (const auto& [place, stuck] : by_place) {
      if (place.second == states::kLock && passed.contains(place.first)) {
        moving_.insert(moving_.end(), stuck.threads.begin(), stuck.threads.end());
      } else {
        AddStuck(stuck.threads, place.second, stuck.wait);
      }
    }
  }

  void AddStuck(const Threads& threads, std::string_view state, const Stretch& wait) {
    std::string selector = Condition(names::kState, state);
    if (threads.size() == 1 && threads[0]->tid) {
      selector += Condition(names::kTid, std::to_string(*threads[0]->tid));
    }
    found_.push_back(
        {.finding = {.kind = "stuck",
                     .summary = fmt::format(
                         "{} waited {} the whole time ({}), in {}.", ThreadsText(threads),
                         schema::DescribeState(state).waits,
                         SecondsText(wait.seconds / static_cast<double>(threads.size())),
                         SiteText(SiteOf(wait))),
                     .advice = StuckAdvice(state, stacks_.FunctionName(SiteOf(wait))),
                     .thread = CommonName(threads),
                     .seconds = wait.seconds,
                     .selector = selector,
                     .type = std::string(names::kOffCpu)},
         .score = NeverLastsLong(state) ? 1.5 : 0.3,
         .stack = wait.stack,
         .selected = wait.selected,
         .awaited = AwaitedAt(SiteOf(wait), state)});
  }

  void FindLocks() {
    SiteTally sites(stacks_);
    for (const ThreadDigest* thread : moving_) {
      for (const Stretch& stretch : thread->stretches) {
        if (stretch.state == states::kLock) sites.Add(stretch);
      }
    }
    // One lock is taken in many places, so the heaviest site is tested by the sum of all.
    double tested = sites.total();
    for (const SiteTally::Site& site : sites.Top(3)) {
      if (tested == 0) tested = site.amount;
      const double share =
          tested / (sites.total() + process_.running_seconds + process_.runqueue_seconds);
      if (share < 0.25 || tested < process_.span_seconds / 4) return;
      tested = 0;
      const Threads waiters = ThreadsWith(moving_, [&](const Stretch& stretch) {
        return stretch.state == states::kLock && SiteOf(stretch) == site.name;
      });
      const std::string beside = process_.records_cpu ? ", while the whole process ran for " +
                                                            SecondsText(process_.running_seconds)
                                                      : "";
      found_.push_back(
          {.finding = {.kind = "lock",
                       .summary =
                           fmt::format("{} waited {} for a lock in {}{}.", ThreadsText(waiters),
                                       SecondsText(site.amount), SiteText(site.name), beside),
                       .advice =
                           "Do less while holding it, or split it. More threads will not help.",
                       .thread = CommonName(waiters),
                       .seconds = site.amount,
                       .selector = Condition(names::kState, states::kLock),
                       .type = std::string(names::kOffCpu)},
           .score = 1 + share,
           .stack = site.stack,
           .selected = site.selected,
           .awaited = AwaitedAt(site.name, states::kLock)});
    }
  }

  // Waiting for a CPU, a lock, another thread or input is not the call's own cost.
  static bool IsCostOfSyscall(const Stretch& stretch) {
    if (stretch.syscall.empty() || stretch.activity != Activity::kApp) return false;
    if (stretch.state == states::kPipe) return stretch.syscall.starts_with("write");
    return stretch.running() || stretch.traits->is_io;
  }

  void FindSyscall() {
    std::map<std::string_view, double> seconds_by_call;
    double active = 0;
    for (const ThreadDigest* thread : moving_) {
      for (const Stretch& stretch : thread->stretches) {
        const bool counts = IsCostOfSyscall(stretch);
        if (counts) seconds_by_call[stretch.syscall] += stretch.seconds;
        if (counts || stretch.running() || stretch.state == states::kLock)
          active += stretch.seconds;
      }
    }
    const auto top =
        std::ranges::max_element(seconds_by_call, {}, [](auto& row) { return row.second; });
    if (top == seconds_by_call.end() || top->second < 0.4 * active ||
        top->second < 0.2 * process_.span_seconds) {
      return;
    }
    AddSyscall(top->first, top->second / active);
  }

  void AddSyscall(std::string_view name, double share) {
    const auto in_call = [&](const Stretch& stretch) {
      return stretch.syscall == name && IsCostOfSyscall(stretch);
    };
    const Threads callers = ThreadsWith(moving_, in_call);
    SiteTally sites(stacks_);
    double running = 0;
    std::map<std::string_view, double> blocked;  // By state.
    for (const ThreadDigest* thread : callers) {
      for (const Stretch& stretch : thread->stretches) {
        if (!in_call(stretch)) continue;
        sites.Add(stretch);
        (stretch.running() ? running : blocked[stretch.state]) += stretch.seconds;
      }
    }
    const SiteTally::Site site = sites.Heaviest();
    const bool computes = running >= sites.total() / 2;
    std::optional<Awaited> awaited;
    if (!computes && !blocked.empty()) {
      const auto most = std::ranges::max_element(blocked, {}, [](auto& row) { return row.second; });
      // The kernel's own threads finish the disk's requests, and are not to blame for them.
      if (most->first != states::kDisk) awaited = AwaitedAt(site.name, most->first);
    }
    found_.push_back(
        {.finding = {.kind = "syscall",
                     .summary = fmt::format(
                         "The system call {} took {} ({} of the busy time), mostly {}{}.",
                         NameText(name), SecondsText(sites.total()), PercentText(share),
                         computes ? "on the CPU" : "blocked",
                         ShareOfSiteText(sites, stacks_, "from")),
                     .advice = SyscallAdvice(computes, stacks_.FunctionName(site.name)),
                     .thread = CommonName(callers),
                     .seconds = sites.total(),
                     .selector = Condition(names::kSyscall, name),
                     .type = std::string(running < sites.total() ? names::kWall : names::kCpu)},
         .score = 0.7 + share,
         .stack = site.stack,
         .selected = sites.selected(),
         .awaited = awaited});
  }

  const ProcessDigest& process_;
  const StackReader& stacks_;
  std::vector<Candidate>& found_;
  const std::set<std::optional<int64_t>> doomed_ = FindDoomed();
  Threads moving_;
};

}  // namespace

void FindWaits(const ProcessDigest& process, const StackReader& stacks,
               std::vector<Candidate>& found) {
  WaitFinder(process, stacks, found).FindAll();
}

}  // namespace everflame::reporting

#include "userspace/analysis/report/culprits.h"

#include <algorithm>

#include "userspace/profile/pool_name.h"

namespace everflame::reporting {
namespace {

constexpr size_t kLongestChain = 5;

ProcessId ProcessOf(const SampleLabels& labels) {
  return {labels.node, labels.peer, labels.pid.value_or(0)};
}

double Total(const auto& parts) {
  double seconds = 0;
  for (const auto& part : parts) seconds += part.seconds;
  return seconds;
}

// Those that share the heaviest key.
template <typename Parts>
Parts Heaviest(Parts parts, const auto& key_of) {
  if (parts.empty()) return parts;
  std::map<decltype(key_of(parts[0])), double> sums;
  for (const auto& part : parts) sums[key_of(part)] += part.seconds;
  const auto key = std::ranges::max_element(sums, {}, [](auto& row) { return row.second; })->first;
  std::erase_if(parts, [&](const auto& part) { return key_of(part) != key; });
  return parts;
}

double SecondsDuring(const Profile::Sample& sample, size_t type, UnixRange during) {
  if (sample.values[type] <= 0) return 0;
  if (during == UnixRange{}) return static_cast<double>(sample.values[type]) / 1e9;
  double ns = 0;
  for (const auto& [start_ns, length_ns, weight] : sample.moments) {
    const int64_t from = std::max(start_ns, during.from_ns);
    const int64_t to = std::min(SaturatingAdd(start_ns, length_ns), during.to_ns);
    if (from > to) continue;
    ns += static_cast<double>(weight) *
          (length_ns <= 0 ? 1 : static_cast<double>(to - from) / static_cast<double>(length_ns));
  }
  return ns / 1e9;
}

// History folds the names of threads into those of their pools.
bool IsThread(std::string_view label, std::string_view wanted) {
  return wanted.empty() || label == wanted || label == PoolName(wanted) ||
         PoolName(label) == wanted;
}

}  // namespace

CulpritFinder::CulpritFinder(const Profile& profile, const StackReader& stacks)
    : stacks_(stacks),
      cpu_(profile.FindType(names::kCpu)),
      offcpu_(profile.FindType(names::kOffCpu)),
      wakeup_(profile.FindType(names::kWakeup)),
      culprit_(profile.FindType(names::kCulprit)) {
  if (!offcpu_ || !wakeup_) return;
  labels_.reserve(profile.label_sets.size());
  for (const Profile::LabelSet& set : profile.label_sets) {
    labels_.push_back(ReadLabels(profile, set, stacks));
  }
  for (const Profile::Sample& sample : profile.samples) {
    const SampleLabels& labels = labels_[sample.labels];
    if (labels.waiter_state.empty()) {
      own_[ProcessOf(labels)].push_back(&sample);
    } else {
      by_waiter_[{labels.node, labels.peer, labels.waiter_pid.value_or(0)}].push_back(&sample);
    }
  }
}

std::string_view CulpritFinder::SiteOf(const Part& part) const {
  return stacks_.Text(stacks_.Facts(part.sample->stack).site);
}

CulpritFinder::Parts CulpritFinder::Waits(const Awaited& waits) const {
  Parts parts;
  const auto own = own_.find(waits.process);
  if (own == own_.end() || !offcpu_) return parts;
  for (const Profile::Sample* sample : own->second) {
    const Part part{sample, SecondsDuring(*sample, *offcpu_, waits.during)};
    const SampleLabels& labels = LabelsOf(part);
    if (part.seconds > 0 && labels.state == waits.state && SiteOf(part) == waits.function &&
        IsThread(labels.thread, waits.thread) && !waits.without_tids.contains(labels.tid)) {
      parts.push_back(part);
    }
  }
  return parts;
}

CulpritFinder::Parts CulpritFinder::About(const Awaited& waits, std::optional<size_t> type) const {
  Parts parts;
  const auto about = by_waiter_.find(waits.process);
  if (about == by_waiter_.end() || !type) return parts;
  for (const Profile::Sample* sample : about->second) {
    const SampleLabels& labels = labels_[sample->labels];
    if (labels.waiter_state != waits.state || labels.waiter_function != waits.function ||
        !IsThread(labels.waiter, waits.thread)) {
      continue;
    }
    const double seconds = SecondsDuring(*sample, *type, waits.during);
    if (seconds > 0) parts.push_back({sample, seconds});
  }
  return parts;
}

CulpritFinder::Parts CulpritFinder::OwnTime(const ProcessId& process,
                                            absl::FunctionRef<bool(const Part&)> is_wanted) const {
  Parts parts;
  const auto own = own_.find(process);
  if (own == own_.end() || !offcpu_) return parts;
  for (const Profile::Sample* sample : own->second) {
    const Part part{sample, SecondsDuring(*sample, *offcpu_, {}) +
                                (cpu_ ? SecondsDuring(*sample, *cpu_, {}) : 0)};
    if (part.seconds > 0 && is_wanted(part)) parts.push_back(part);
  }
  return parts;
}

// One thread if it stands out, and otherwise its pool.
CulpritFinder::Suspect CulpritFinder::BusiestThreads(const Parts& parts) const {
  const Parts pool = Heaviest(parts, [&](const Part& part) {
    return std::pair(ProcessOf(LabelsOf(part)), PoolName(LabelsOf(part).thread));
  });
  const Parts thread = Heaviest(pool, [&](const Part& part) { return LabelsOf(part).thread; });
  const SampleLabels& labels = LabelsOf(thread[0]);
  if (Total(thread) < 0.6 * Total(pool)) {
    return {&labels, PoolName(labels.thread), Total(pool) / Total(parts)};
  }
  return {&labels, std::string(labels.thread), Total(thread) / Total(parts)};
}

CulpritFinder::Parts CulpritFinder::Of(const Suspect& suspect, Parts parts) const {
  std::erase_if(parts, [&](const Part& part) {
    return ProcessOf(LabelsOf(part)) != ProcessOf(*suspect.labels) ||
           !IsThread(LabelsOf(part).thread, suspect.name);
  });
  return parts;
}

Profile::Id CulpritFinder::HeaviestStack(const Parts& parts) const {
  const Parts at_site = Heaviest(parts, [&](const Part& part) { return SiteOf(part); });
  return Heaviest(at_site, [](const Part& part) { return part.sample->stack; })[0].sample->stack;
}

// The doings under the function that ended the waits, or under one of its callers if it has too few
// of them, as a wrapper has.
std::optional<CulpritFinder::Evidence> CulpritFinder::UnderRelease(const Parts& doings,
                                                                   Profile::Id release,
                                                                   double least_seconds) const {
  constexpr ptrdiff_t kMostWrappers = 4;
  const std::vector<std::string_view> frames = stacks_.Functions(release);
  const auto site = std::ranges::find(frames, stacks_.Text(stacks_.Facts(release).site));
  for (auto frame = site; frame != frames.end() && frame - site <= kMostWrappers; ++frame) {
    Parts under = doings;
    std::erase_if(under, [&](const Part& part) {
      return std::ranges::count(stacks_.Functions(part.sample->stack), *frame) == 0;
    });
    if (under.empty() || Total(under) < least_seconds) continue;
    const Profile::Id stack = HeaviestStack(under);
    const std::string_view callee = frame == site ? stacks_.TailCaller(release, stack) : "";
    return Evidence{.doings = under, .stack = stack, .function = callee.empty() ? *frame : callee};
  }
  return std::nullopt;
}

CulpritFinder::Parts CulpritFinder::UnderOwnRelease(Parts doings, const Parts& releases) const {
  std::set<std::pair<std::string_view, std::string_view>> places;
  for (const Part& part : releases) places.emplace(LabelsOf(part).thread, SiteOf(part));
  std::erase_if(doings, [&](const Part& part) {
    return std::ranges::none_of(stacks_.Functions(part.sample->stack), [&](std::string_view name) {
      return places.contains({LabelsOf(part).thread, name});
    });
  });
  return doings;
}

// A wait that has not ended has no waker, but its lock's owner was read. All of the owner's own
// time then stands for what it did meanwhile.
std::optional<CulpritFinder::Evidence> CulpritFinder::FromOwner(const Awaited& waits) const {
  Parts held = Waits(waits);
  std::erase_if(held, [&](const Part& part) { return !LabelsOf(part).holder_tid; });
  held = Heaviest(std::move(held), [&](const Part& part) { return LabelsOf(part).holder_tid; });
  if (held.empty()) return std::nullopt;
  const Parts doings = OwnTime(waits.process, [&](const Part& part) {
    return LabelsOf(part).tid == LabelsOf(held[0]).holder_tid;
  });
  if (doings.empty()) return std::nullopt;
  return Evidence{.suspect = BusiestThreads(doings),
                  .doings = doings,
                  .stack = HeaviestStack(doings),
                  .type = cpu_ ? names::kWall : names::kOffCpu,
                  .seconds = Total(held)};
}

// `culprit` needs both a wait and the other thread's doing to get a stack, which short waits seldom
// do under an agent. Then the wake-ups name the thread, and its own time says what it does there.
std::optional<CulpritFinder::Evidence> CulpritFinder::FromWakers(const Awaited& waits) const {
  Parts releases = About(waits, wakeup_);
  // A signal, or the exit of the waiter's own process, ends a wait without being what it was for.
  const Parts waited = Waits(waits);
  const bool needs_futex =
      waits.state == states::kLock && !waited.empty() && LabelsOf(waited[0]).syscall == "futex";
  const size_t interruptions = std::erase_if(releases, [&](const Part& part) {
    const SampleLabels& labels = LabelsOf(part);
    if (needs_futex) return labels.syscall != "futex";
    return labels.syscall == "kill" || labels.syscall == "tgkill" ||
           (labels.syscall == "exit_group" && ProcessOf(labels) == waits.process);
  });
  if (interruptions > 0 && releases.empty()) return std::nullopt;
  const double seconds = Total(releases);
  std::erase_if(releases, [&](const Part& part) { return !LabelsOf(part).hand_over.empty(); });
  Parts doings = About(waits, culprit_);
  std::optional<Suspect> suspect;
  if (!doings.empty() && Total(doings) >= seconds / 50) {
    // A thread that takes a lock without waiting, just as it is released, seems to have had it all
    // along. But what it did before does not lie under the function that releases it.
    const Parts held = waits.state == states::kLock ? UnderOwnRelease(doings, releases) : Parts();
    suspect = BusiestThreads(Total(held) >= Total(doings) / 10 ? held : doings);
  }
  const bool releases_tell = !releases.empty() && Total(releases) >= seconds / 50;
  if (releases_tell && (!suspect || Total(Of(*suspect, releases)) < Total(releases) / 10)) {
    suspect = BusiestThreads(releases);
  }
  if (!suspect) return std::nullopt;
  releases = Of(*suspect, std::move(releases));
  doings = Of(*suspect, std::move(doings));

  const bool is_lock = waits.state == states::kLock;
  const bool was_seen = !doings.empty() && Total(doings) >= Total(releases) / 4;
  std::optional<Evidence> evidence;
  if (was_seen && (!is_lock || releases.empty())) {
    evidence = {.doings = doings, .stack = HeaviestStack(doings)};
  } else if (was_seen) {
    // While a lock changes hands quickly, its holder is also caught outside it.
    evidence = UnderRelease(doings, HeaviestStack(releases), Total(doings) / 3);
  } else if (waits.during == UnixRange{}) {
    // Not its own waits for that lock, or for the next request. A lock without a name is taken to
    // be another only if the holder does little else there.
    const SampleLabels& release = LabelsOf(releases[0]);
    for (const bool unnamed_is_other : {false, true}) {
      const Parts own = OwnTime(ProcessOf(release), [&](const Part& part) {
        const SampleLabels& labels = LabelsOf(part);
        if (!is_lock) return labels.waker != release.waiter;
        return labels.state != states::kLock || labels.lock != release.lock ||
               (unnamed_is_other && labels.lock.empty());
      });
      evidence = UnderRelease(Of(*suspect, own), HeaviestStack(releases), Total(releases) / 2);
      if (evidence) break;
    }
  }
  const std::string_view type = was_seen ? names::kCulprit : cpu_ ? names::kWall : names::kOffCpu;
  if (evidence) {
    evidence->type = type;
    if (!is_lock) evidence->function = {};
  } else {
    evidence = {.stack = HeaviestStack(releases), .type = names::kWakeup};
  }
  evidence->suspect = *suspect;
  evidence->seconds = seconds;
  return evidence;
}

std::optional<CulpritFinder::Link> CulpritFinder::FindLink(const Awaited& waits,
                                                           double seconds) const {
  std::optional<Evidence> evidence = FromWakers(waits);
  if (auto owner = FromOwner(waits); owner && (!evidence || owner->seconds > evidence->seconds)) {
    evidence = std::move(owner);
  }
  if (!evidence || evidence->seconds < seconds / 4) return std::nullopt;
  const auto& [suspect, doings, stack, function, type, explained] = *evidence;
  const SampleLabels& labels = *suspect.labels;

  const auto number = [](int64_t id) { return id == 0 ? "" : std::to_string(id); };
  std::string conditions = Condition(names::kNode, labels.node) +
                           Condition(names::kPid, number(labels.pid.value_or(0))) +
                           Condition(names::kThread, suspect.name);
  if (type == names::kCulprit || type == names::kWakeup) {
    conditions += Condition(names::kWaiterPid, number(std::get<2>(waits.process))) +
                  Condition(names::kWaiterFunction, waits.function) +
                  Condition(names::kWaiterState, waits.state);
  }
  Link link{{.thread = suspect.name,
             .process = std::string(labels.process),
             .pid = labels.pid,
             .stack = stacks_.Frames(stack),
             .function =
                 std::string(function.empty() ? stacks_.Text(stacks_.Facts(stack).site) : function),
             .selector = SelectorOf(conditions),
             .type = std::string(type)}};
  if (doings.empty()) return link;

  const double factor = std::min(explained, seconds) * suspect.share / Total(doings);
  for (const Part& part : doings) {
    link.holder.state_seconds[std::string(LabelsOf(part).state)] += part.seconds * factor;
  }
  const Parts place = Heaviest(
      doings, [&](const Part& part) { return std::pair(LabelsOf(part).state, SiteOf(part)); });
  const schema::State& state = schema::DescribeState(LabelsOf(place[0]).state);
  if (state.is_blocked() && Total(place) >= Total(doings) / 2) {
    link.own_waits = {ProcessOf(labels), LabelsOf(place[0]).state, SiteOf(place[0]),
                      suspect.name == labels.thread ? labels.thread : "", waits.during};
    link.was_idle = state.may_be_idle();
  }
  return link;
}

std::vector<Holder> CulpritFinder::Holders(const Awaited& waits, double seconds) const {
  std::vector<Holder> holders;
  std::optional<Link> link = FindLink(waits, seconds);
  bool passes_on = waits.state != states::kLock;
  for (size_t step = 0; link && step < kLongestChain; ++step) {
    const auto is_known = [&](const Holder& known) {
      return std::tie(known.pid, known.thread, known.function) ==
             std::tie(link->holder.pid, link->holder.thread, link->holder.function);
    };
    if (std::ranges::any_of(holders, is_known)) break;
    std::optional<Link> next;
    if (link->own_waits) next = FindLink(*link->own_waits, Total(Waits(*link->own_waits)));
    // A thread that hands on another's answer, as an event loop does, is no culprit.
    passes_on = passes_on && link->was_idle && next && !next->holder.state_seconds.empty();
    if (!passes_on) holders.push_back(std::move(link->holder));
    link = std::move(next);
  }
  return holders;
}

std::string CulpritFinder::LockOf(const Awaited& waits) const {
  Parts parts = Waits(waits);
  const double all = Total(parts);
  std::erase_if(parts, [&](const Part& part) { return LabelsOf(part).lock.empty(); });
  parts = Heaviest(std::move(parts), [&](const Part& part) { return LabelsOf(part).lock; });
  return parts.empty() || Total(parts) < all / 4 ? "" : std::string(LabelsOf(parts[0]).lock);
}

std::set<ProcessId> CulpritFinder::ProcessesBehind(const Awaited& waits) const {
  constexpr size_t kMostProcesses = 256;
  Parts wakeups = About(waits, wakeup_);
  std::erase_if(wakeups,
                [&](const Part& part) { return ProcessOf(LabelsOf(part)) == waits.process; });
  // A wait that is still going on has no waker, and says nothing.
  Parts ended = Waits(waits);
  std::erase_if(ended, [&](const Part& part) { return LabelsOf(part).waker.empty(); });
  if (!wakeup_ || wakeups.empty() || Total(wakeups) < Total(ended) / 2) return {};

  std::set<ProcessId> behind = {waits.process};
  std::vector<ProcessId> open;
  const auto reach = [&](const SampleLabels& labels) {
    if (behind.size() < kMostProcesses && behind.insert(ProcessOf(labels)).second) {
      open.push_back(ProcessOf(labels));
    }
  };
  for (const Part& part : wakeups) reach(LabelsOf(part));
  while (!open.empty()) {
    const auto about = by_waiter_.find(open.back());
    open.pop_back();
    if (about == by_waiter_.end()) continue;
    for (const Profile::Sample* sample : about->second) {
      const SampleLabels& labels = labels_[sample->labels];
      if (sample->values[*wakeup_] > 0 && labels.idle != "true") reach(labels);
    }
  }
  behind.erase(waits.process);
  return behind;
}

}  // namespace everflame::reporting

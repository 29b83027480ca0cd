#include "userspace/analysis/report/trust.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "userspace/analysis/report/findings.h"
#include "userspace/base/clock.h"
#include "userspace/base/text.h"
#include "userspace/profile/codec/comments.h"
#include "userspace/profile/view/selector.h"

namespace everflame::reporting {
namespace {

// From this share of the time on, what cannot be seen may hide a finding.
constexpr double kBlindingShare = 0.25;
// A process that keeps less than this many threads busy has no finding to hide.
constexpr double kLeastBusyThreads = 0.1;

struct CutReason {
  std::string_view name;
  std::string_view cause;
  std::string_view fix;
};
constexpr CutReason kCutReasons[] = {
    {"too_deep", "they are deeper than --max-depth", "Record with a larger one."},
    {"beyond_copy", "they are larger than the 256 KiB that a sample holds, and kept changing",
     "Move large local arrays to the heap, or recurse less."},
    {"stack_unreadable", "some of their pages could not be read, as when they are swapped out",
     "Give the process enough memory, and record again."},
    {"no_unwind_data", "they pass through code without unwind data",
     "Build it with -fasynchronous-unwind-tables, or let a JIT keep frame pointers."},
    {"unmapped_code", "they lead to code that was not known to be mapped",
     "Keep libraries loaded while recording, and let a JIT keep frame pointers."},
    {"bad_frame", "they contradict their unwind data",
     "Give hand-written assembly and switches of fibers their CFI directives."},
    {"code_replaced", "a JVM replaced its code, or exited, before they were read",
     "Record for longer, once it has warmed up."},
    {"runtime_too_slow", "reading a JVM took too long", "Record with a lower -F."},
    {"exit_or_exec", "they were taken inside exit or exec", "Record processes that live longer."}};

class TrustWeigher {
 public:
  TrustWeigher(const Profile& profile, const std::vector<bool>& selected, const Columns& columns,
               const StackReader& stacks, const std::vector<ProcessDigest>& processes, Trust& trust)
      : profile_(profile),
        selected_(selected),
        columns_(columns),
        stacks_(stacks),
        processes_(processes),
        trust_(trust) {
    for (const ProcessDigest& process : processes) {
      span_seconds_ = std::max(span_seconds_, process.span_seconds);
    }
  }

  void WeighAll() {
    // What an earlier selection left may be too short to analyse, but that is not the cause.
    if (!processes_.empty() && trust_.blind_spots.empty()) FindMissingTime();
    ReadOmissions();
    if (processes_.empty()) return;
    NotePartlyRecordedNodes();
    FindUnseenProcess();
    FindUnnamedCode();
    NoteCutStacks();
    if (columns_.cpu) trust_.no_stack_share = NoteMissingStacks(*columns_.cpu, "CPU");
    if (columns_.offcpu) NoteMissingStacks(*columns_.offcpu, "off-CPU");
    CountSamples();
  }

 private:
  void Note(bool blinds, std::string_view kind, std::string note) {
    if (blinds) {
      trust_.blind_spots.push_back({kind, std::move(note)});
    } else {
      trust_.notes.push_back(std::move(note));
    }
  }

  // The time of the stretches that match, whether selected or not.
  template <typename Matches>
  double SecondsOf(const Matches& matches) const {
    double seconds = 0;
    for (const ProcessDigest& process : processes_) {
      for (const ThreadDigest& thread : process.threads) {
        for (const Stretch& stretch : thread.stretches) {
          if (matches(stretch)) seconds += stretch.seconds;
        }
      }
    }
    return seconds;
  }
  double RunningSeconds() const {
    return SecondsOf([](const Stretch& stretch) { return stretch.running(); });
  }
  double BusySeconds() const {
    return SecondsOf([](const Stretch& stretch) { return stretch.running() || stretch.blocked(); });
  }
  bool CanHideAFinding(double seconds) const {
    return span_seconds_ > 0 && seconds >= kLeastBusyThreads * span_seconds_;
  }

  void ReadOmissions() {
    constexpr size_t kMaxWarnings = 12;
    const Omissions& omissions = profile_.omissions;
    for (const auto& [reason, count] : omissions.lost_samples) {
      trust_.lost_samples = SaturatingAdd(trust_.lost_samples, count);
    }
    for (const auto& [reason, count] : omissions.truncated_stacks) {
      trust_.truncated_stacks[std::string(Utf8Prefix(reason, 64))] = count;
    }
    for (const std::string& note :
         DescribeOmissions({.left_out_children = omissions.left_out_children})) {
      Note(true, "other_process", std::string(Utf8Prefix(note, 400)));
    }
    std::vector<std::string> warnings = DescribeOmissions(
        {.missing_peers = omissions.missing_peers, .downsampled = omissions.downsampled});
    warnings.insert(warnings.end(), profile_.comments.begin(), profile_.comments.end());
    warnings.resize(std::min(warnings.size(), kMaxWarnings));
    for (const std::string& warning : warnings) {
      trust_.warnings.emplace_back(Utf8Prefix(warning, 400));
    }
  }

  void FindMissingTime() {
    const auto blind = [&](std::string_view kind, const char* note) { Note(true, kind, note); };
    const bool has_enough_data = std::ranges::any_of(processes_, HasEnoughData);
    const bool has_threads = std::ranges::any_of(
        processes_, [](const ProcessDigest& process) { return process.times.threads > 0; });
    if (!columns_.cpu && !columns_.offcpu) {
      blind(BlindSpot::kTooLittleData,
            "The profile has no CPU or off-CPU time, so it cannot show what threads did.");
    } else if (profile_.duration_ns <= 0 && !has_enough_data) {
      blind(BlindSpot::kTooLittleData,
            "The profile does not say how long it lasted, so nothing in it can be judged.");
    } else if (profile_.duration_ns > 0 && profile_.duration_ns < 1'000'000'000) {
      blind(BlindSpot::kTooLittleData, "Findings need at least a second.");
    } else if (!has_enough_data) {
      blind(
          BlindSpot::kTooLittleData,
          "Findings need a process that lives for a second, and a quarter of the profile or 30 s.");
    } else if (!columns_.offcpu) {
      blind("no_offcpu",
            has_threads ? "The profile has no off-CPU time, so waits cannot be found. Record with "
                          "-e cpu,offcpu."
                        : "The profile has no off-CPU time and no threads, so waits and busy "
                          "threads cannot be found.");
    } else if (!columns_.cpu) {
      blind("no_cpu",
            "The profile has no CPU time, so busy threads cannot be found. Record with -e "
            "cpu,offcpu.");
    }
  }

  void NotePartlyRecordedNodes() {
    constexpr size_t kMaxNamed = 4;
    std::set<Profile::Agent> agents;
    for (size_t i = 0; i < selected_.size() && agents.size() < kMaxNamed; ++i) {
      const Profile::LabelSet& labels = profile_.label_sets[i];
      if (selected_[i] && profile_.RecordedNs(labels) < profile_.duration_ns / 10 * 9) {
        agents.insert(profile_.AgentOf(labels));
      }
    }
    for (const auto& [agent, ns] : profile_.recorded_ns) {
      if (ns == 0 && agents.size() < kMaxNamed) agents.insert(agent);
    }
    for (const Profile::Agent& agent : agents) {
      trust_.notes.push_back(
          fmt::format("The node {} recorded only {} of the {}. Its times are of that part, and so "
                      "look smaller.",
                      NameText(agent.node), SecondsText(ToSeconds(profile_.RecordedNs(agent))),
                      SecondsText(ToSeconds(profile_.duration_ns))));
    }
  }

  // Nothing tells who is at the other end. But if the others hardly ran, it is none of them.
  void FindUnseenProcess() {
    const ProcessDigest& busiest = processes_.front();
    if (!HasEnoughData(busiest)) return;
    SiteTally sites(stacks_);
    for (const ThreadDigest& thread : busiest.threads) {
      for (const Stretch& stretch : thread.stretches) {
        if (stretch.traits->is_io && stretch.traits->may_be_idle()) sites.Add(stretch);
      }
    }
    constexpr const char* kWayOut = "Record it too, with a further -p or with -a.";
    if (CanHideAFinding(sites.total()) && sites.total() >= kBlindingShare * BusySeconds() &&
        RunningSeconds() - busiest.running_seconds < sites.total() / 10) {
      Note(true, "other_process",
           fmt::format("Threads waited {} on sockets or pipes{}. If another process is at the "
                       "other end, its work is not in this profile. {}",
                       SecondsText(sites.total()), ShareOfSiteText(sites, stacks_, "in"), kWayOut));
    } else if (processes_.size() == 1 && busiest.child_wait_seconds >= busiest.span_seconds / 2) {
      Note(true, "other_process",
           fmt::format("Threads waited {} for a child process that is not in this profile. {}",
                       SecondsText(busiest.child_wait_seconds), kWayOut));
    }
  }

  void FindUnnamedCode() {
    struct Unnamed {
      Opacity opacity;
      std::string_view kind;
      std::string_view text;
    };
    constexpr Unnamed kUnnamed[] = {
        {Opacity::kInterpreter, "interpreter",
         "under an interpreter. Its own functions are named, but not those of the script. Use that "
         "language's profiler for them."},
        {Opacity::kUnnamedJit, "unnamed_code",
         "in generated code without names. Let the runtime write a perf map, as node does with "
         "--perf-basic-prof."},
        {Opacity::kNoSymbols, "no_symbols",
         "in code without symbols. Install its debug symbols, or do not strip it."}};
    const double running = RunningSeconds();
    const double busy = BusySeconds();
    for (const Unnamed& each : kUnnamed) {
      const auto is_opaque = [&](const Stretch& stretch) {
        return stacks_.Facts(stretch.stack).opacity == each.opacity;
      };
      const double ran =
          SecondsOf([&](auto& stretch) { return stretch.running() && is_opaque(stretch); });
      const double waited =
          SecondsOf([&](auto& stretch) { return stretch.blocked() && is_opaque(stretch); });
      // Another process's waits must not hide all of the CPU time.
      const bool of_cpu = ran > waited;
      const double share = of_cpu ? ran / running : waited > 0 ? (ran + waited) / busy : 0;
      if (share < kBlindingShare) continue;
      Note(CanHideAFinding(ran + waited), each.kind,
           fmt::format("{} of the {} time is {}", PercentText(share), of_cpu ? "CPU" : "busy",
                       each.text));
    }
  }

  // The counts are of the whole recording, so they can only rank the reasons.
  void NoteCutStacks() {
    constexpr double kLeastShownShare = 0.0005;
    if (trust_.truncated_share < kLeastShownShare) return;
    const auto most = std::ranges::max_element(trust_.truncated_stacks, {},
                                               [](const auto& row) { return row.second; });
    const std::string_view name =
        most == trust_.truncated_stacks.end() ? std::string_view() : most->first;
    const auto* reason = std::ranges::find(kCutReasons, name, &CutReason::name);
    Note(trust_.truncated_share >= kBlindingShare && CanHideAFinding(BusySeconds()), "cut_stacks",
         reason == std::end(kCutReasons)
             ? "Stacks were cut, and this profile does not say why. One that everflame record "
               "writes as .pb.gz does."
             : fmt::format("Stacks were cut mostly because {}. {}", reason->cause, reason->fix));
  }

  // Returns the share of the column's time that has no stack.
  double NoteMissingStacks(Columns::Time column, std::string_view title) {
    double all = 0;
    double missing = 0;
    for (const Profile::Sample& sample : profile_.samples) {
      if (!selected_[sample.labels]) continue;
      const double amount = std::max(0.0, static_cast<double>(sample.values[column.index]));
      all += amount;
      if (stacks_.Facts(sample.stack).is_missing()) missing += amount;
    }
    const double share = all > 0 ? missing / all : 0;
    if (share < 0.1) return share;
    Note(share >= 0.5 && CanHideAFinding(missing * column.seconds_each), "no_stack",
         fmt::format("No stack was seen for {} of the {} time. It counts for its threads, but for "
                     "no function.",
                     PercentText(share), title));
    return share;
  }

  void CountSamples() {
    constexpr int64_t kTooFew = 20;
    const std::optional<size_t> type = profile_.FindType(names::kSamples);
    if (!type || !columns_.cpu) return;
    int64_t count = 0;
    for (const Profile::Sample& sample : profile_.samples) {
      if (!selected_[sample.labels]) continue;
      count = SaturatingAdd(count, std::max<int64_t>(0, sample.values[*type]));
    }
    trust_.samples = count;
    if (count == 0 || count >= 100) return;
    const double running =
        SecondsOf([](const Stretch& stretch) { return stretch.running() && stretch.selected; });
    Note(count < kTooFew && CanHideAFinding(running), "few_samples",
         fmt::format("With so few samples, a function's share of the CPU may be off by {:.0f} "
                     "points. Record for longer, or with a higher -F.",
                     100 / std::sqrt(static_cast<double>(count))));
  }

  const Profile& profile_;
  const std::vector<bool>& selected_;
  const Columns& columns_;
  const StackReader& stacks_;
  const std::vector<ProcessDigest>& processes_;
  Trust& trust_;
  double span_seconds_ = 0;
};

}  // namespace

std::optional<BlindSpot> FindEarlierSelection(const Profile& profile, const Columns& columns,
                                              const std::vector<ProcessDigest>& processes) {
  const auto blind_spot = [](std::string_view holds, std::string_view selector) {
    return BlindSpot{"selection",
                     fmt::format("This profile {} only the samples that match {}, and a thread "
                                 "is judged on its whole time. Give the report the whole "
                                 "recording, and narrow it with --selector.",
                                 holds, NameText(selector))};
  };
  const Omissions::Names& selections = profile.omissions.selections;
  if (!selections.empty()) return blind_spot("holds", *selections.begin());
  // Other tools do not say so. But a thread does not begin or end without changing its state.
  const auto was_always_there = [](const ProcessDigest& process) {
    return process.span_seconds >= 0.9 * process.period_seconds;
  };
  if (!columns.cpu || !columns.offcpu || profile.duration_ns < kSecond ||
      std::ranges::any_of(processes, was_always_there)) {
    return std::nullopt;
  }
  std::set<std::string> seen;
  for (const Profile::Sample& sample : profile.samples) {
    seen.insert(profile.LabelValue(sample, names::kState));
    if (seen.size() > 1) break;
  }
  if (seen.size() != 1 || seen.begin()->empty()) return std::nullopt;
  return blind_spot("seems to hold", SelectorOf(Condition(names::kState, *seen.begin())));
}

void WeighTrust(const Profile& profile, const std::vector<bool>& selected, const Columns& columns,
                const StackReader& stacks, const std::vector<ProcessDigest>& processes,
                Trust& trust) {
  TrustWeigher(profile, selected, columns, stacks, processes, trust).WeighAll();
}

}  // namespace everflame::reporting

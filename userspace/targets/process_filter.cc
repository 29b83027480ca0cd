#include "userspace/targets/process_filter.h"

#include "userspace/base/clock.h"
#include "userspace/collector/record/thinning.h"
#include "userspace/profile/names.h"

namespace everflame {
namespace {

// A JVM that has not named its main class by then is judged without it,
constexpr int64_t kJvmStartUpNs = 3 * kSecond;
// unless it says that it is still starting, as with a Java agent or a large heap to touch.
constexpr int64_t kSlowJvmStartUpNs = 120 * kSecond;
// The kubelet reports a container only after it has started.
constexpr int64_t kPodStatusNs = 5 * kSecond;

std::optional<std::string> SettledLabel(const ProcessLabels& labels, std::string_view name,
                                        bool is_young, bool awaits_pod) {
  const bool is_jvm = labels.runtime == "jvm";
  const bool is_starting_jvm = is_young && (is_jvm || labels.name == "java");
  if (name == names::kPid) return std::to_string(labels.pid);
  if (name == names::kProcess) return labels.name;
  if (name == names::kRuntime) {
    return is_starting_jvm && !is_jvm ? std::nullopt : std::optional<std::string>(labels.runtime);
  }
  if (name == names::kServiceName) {
    if (!labels.pod.Value(names::kWorkload).empty()) return labels.service;
    if (awaits_pod && labels.pod.values.empty()) return std::nullopt;
    return is_starting_jvm && labels.service == labels.name ? std::nullopt
                                                            : std::optional(labels.service);
  }
  const bool is_late = awaits_pod && (labels.pod.values.empty() || name == names::kContainer);
  return is_late ? std::nullopt : std::optional<std::string>(labels.pod.Value(name));
}

std::shared_ptr<const ProcessLabels> WithPod(std::shared_ptr<const ProcessLabels> own,
                                             PodLabels pod) {
  if (pod == own->pod) return own;
  auto labels = std::make_shared<ProcessLabels>(*own);
  if (!pod.Value(names::kWorkload).empty()) labels->service = pod.Value(names::kWorkload);
  labels->pod = std::move(pod);
  return labels;
}

// Whether the process is as it was, and only a main class or a pod has become known.
bool CameLate(const ProcessLabels& earlier, const ProcessLabels& now) {
  return earlier.name == now.name && earlier.runtime == now.runtime && earlier.claim == now.claim &&
         earlier.pod.values.empty() && !earlier.pod.opted_out;
}

// Leaves the included items, and moves the undecided ones to `held`, whose own are judged again.
template <typename Item, typename Judge>
void SortOut(std::vector<Item>& items, std::vector<Item>& held, Judge judge) {
  std::vector<Item> included;
  std::vector<Item> undecided;
  for (std::vector<Item>* source : {&held, &items}) {
    for (Item& item : *source) {
      const ProcessFilter::Verdict verdict = judge(item);
      if (verdict == ProcessFilter::Verdict::kExcluded) continue;
      (verdict == ProcessFilter::Verdict::kIncluded ? included : undecided)
          .push_back(std::move(item));
    }
  }
  items = std::move(included);
  held = std::move(undecided);
}

}  // namespace

bool ProcessFilter::Case::AwaitsMainClass(int64_t now_ns) const {
  const std::shared_ptr<ProcessImage> live = image.lock();
  return live && live->IsStartingJvm() && now_ns < opened_ns + kSlowJvmStartUpNs;
}

ProcessFilter::ProcessFilter(ProcessRules rules, Holding holding, Programs* programs,
                             SessionStats::Counts& discarded)
    : rules_(std::move(rules)), holding_(holding), programs_(programs), discarded_(discarded) {}

ProcessFilter::Case& ProcessFilter::Open(const RecordView& view,
                                         const std::shared_ptr<ProcessImage>& image) {
  Case& process = cases_[image->id()];
  if (process.labels && view->kind != RECORD_EXEC) return process;
  // Only the program's own file tells that it is Go's.
  if (rules_.Mention(names::kRuntime)) image->OpenProgramFile();
  process.image = image;
  process.start_ns =
      view->kind == RECORD_EXEC ? view.time_ns() : static_cast<int64_t>(view->who.process_start_ns);
  process.opened_ns = view.time_ns();
  process.verdict = Verdict::kUndecided;
  return process;
}

// Returns whether the labels may have changed.
bool ProcessFilter::Relabel(Case& process, std::shared_ptr<const ProcessLabels> own_labels) const {
  const PodDirectory* pods = rules_.pods();
  const uint64_t generation = pods != nullptr ? pods->generation() : 0;
  if (own_labels == process.own_labels && generation == process.pods_generation) return false;
  const bool has_moved = !process.labels || process.labels->claim != own_labels->claim;
  if (has_moved) process.await_pod_until_ns = MonotonicNs() + kPodStatusNs;
  process.pods_generation = generation;
  process.own_labels = own_labels;
  if (pods != nullptr) {
    PodLabels pod = pods->Resolve(own_labels->claim);
    // A process can outlive the record of a pod that was deleted by force.
    if (pod.values.empty() && !pod.opted_out && !has_moved) pod = process.labels->pod;
    own_labels = WithPod(std::move(own_labels), std::move(pod));
  }
  process.labels = std::move(own_labels);
  return true;
}

ProcessFilter::Verdict ProcessFilter::Judge(const ProcessLabels& labels, bool is_young,
                                            bool awaits_pod) const {
  if (labels.pod.opted_out) return Verdict::kExcluded;
  return rules_.Judge(
      [&](std::string_view name) { return SettledLabel(labels, name, is_young, awaits_pod); });
}

void ProcessFilter::Review(Case& process, int64_t now_ns) {
  const std::shared_ptr<ProcessImage> image = process.image.lock();
  const std::shared_ptr<const ProcessLabels> earlier = process.labels;
  const bool has_changed = Relabel(process, image ? image->Labels() : process.own_labels);
  if (process.verdict != Verdict::kUndecided && !has_changed) return;
  const ProcessLabels& labels = *process.labels;
  const bool is_young =
      (image && now_ns < process.start_ns + kJvmStartUpNs) || process.AwaitsMainClass(now_ns);
  const Verdict before =
      std::exchange(process.verdict, Judge(labels, is_young, process.AwaitsPod(now_ns)));
  if (before == Verdict::kUndecided && process.verdict == Verdict::kExcluded && image &&
      image->IsStartingJvm() &&
      Judge(labels, /*is_young=*/true, /*awaits_pod=*/false) == Verdict::kUndecided) {
    ++discarded_[kJvmsStillStarting];
  }
  if (before == Verdict::kExcluded && process.verdict == Verdict::kIncluded &&
      CameLate(*earlier, labels)) {
    ++discarded_[kProcessesIncludedLate];
  }
}

// Each record says what the kernel believes, so a verdict that it has lost is simply given again.
void ProcessFilter::TellKernel(const RecordView& view, Case& process) {
  const bool excluded = process.verdict == Verdict::kExcluded;
  process.skipped_by_kernel = excluded && view.Has(FLAG_EXCLUDED);
  if (view->kind == RECORD_EXIT) return;
  // A thread may not have noticed the last verdict yet, while those that it starts do.
  const bool was_excluded = std::exchange(process.told_excluded, excluded);
  if (!excluded && (was_excluded || view.Has(FLAG_EXCLUDED))) {
    programs_->Readmit(view->who);
    has_readmitted_ = true;
  } else if (excluded && !view.Has(FLAG_EXCLUDED) && !programs_->Exclude(view->who)) {
    ++discarded_["exclusions_not_stored"];
  }
}

ProcessFilter::Verdict ProcessFilter::OnRecord(const RecordView& view,
                                               const std::shared_ptr<ProcessImage>& image) {
  if (rules_.empty()) {
    if (holding_.every_starting_jvm && image->IsStartingJvm()) {
      Review(Open(view, image), view.time_ns());
    }
    return Verdict::kIncluded;
  }
  if (rules_.pods() != nullptr) image->NoticeCgroupMove(view.time_ns());
  Case& process = Open(view, image);
  Review(process, view.time_ns());
  // Inside exec, a record may belong to either program. Filter() sorts that out.
  if (view.Has(FLAG_EXITING)) return std::max(process.verdict, Verdict::kUndecided);
  TellKernel(view, process);
  if (process.verdict == Verdict::kExcluded && view.IsSample()) ++excluded_stacks_;
  return process.verdict;
}

void ProcessFilter::Filter(RawProfile& profile, bool is_last) {
  if (rules_.empty() && cases_.empty()) return;
  const int64_t now_ns = is_last ? INT64_MAX : MonotonicNs();
  for (auto& [image, process] : cases_) Review(process, now_ns);
  const auto verdict_of = [&](const Case& process) {
    const bool awaits_label = process.AwaitsPod(now_ns) ||
                              (holding_.every_starting_jvm && process.AwaitsMainClass(now_ns));
    return awaits_label ? std::min(process.verdict, Verdict::kUndecided) : process.verdict;
  };
  const auto judge = [&](RawSample& sample) {
    const auto found = cases_.find(sample.situation.image);
    if (found == cases_.end()) {
      Case unknown;
      Relabel(unknown, sample.process);
      sample.process = unknown.labels;
      return Judge(*sample.process, /*is_young=*/false, /*awaits_pod=*/false);
    }
    sample.process = found->second.labels;
    return verdict_of(found->second);
  };
  SortOut(profile.samples, held_.samples, [&](RawSample& sample) {
    const Verdict verdict = judge(sample);
    if (verdict == Verdict::kExcluded) excluded_stacks_ += sample.stacks;
    return verdict;
  });
  const uint64_t held_stacks = CountStacks(held_);
  discarded_["thread_totals"] += Thin(held_, holding_.max_bytes, random_);
  thinned_stacks_ += held_stacks - CountStacks(held_);
  SortOut(profile.usage, held_.usage, [&](RuntimeUsage& usage) {
    const auto found = cases_.find(usage.id);
    if (found == cases_.end()) return rules_.empty() ? Verdict::kIncluded : Verdict::kExcluded;
    usage.labels[std::string(names::kServiceName)] = found->second.labels->service;
    for (const auto& [name, value] : found->second.labels->pod.values) usage.labels[name] = value;
    return verdict_of(found->second);
  });
  absl::erase_if(cases_, [now_ns](const auto& item) {
    return item.second.image.expired() && !item.second.AwaitsPod(now_ns);
  });
  excluded_processes_ =
      std::ranges::count_if(cases_, [](const auto& item) { return item.second.skipped_by_kernel; });
}

void ProcessFilter::FillIn(SessionStats& stats) const {
  stats.excluded_processes = excluded_processes_;
  stats.excluded_stacks = excluded_stacks_;
  stats.lost["verdict_too_slow"] = thinned_stacks_;
  stats.processes -= std::min(stats.processes, excluded_processes_);
}

}  // namespace everflame

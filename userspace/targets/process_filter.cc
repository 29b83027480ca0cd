#include "userspace/targets/process_filter.h"

#include "userspace/base/clock.h"
#include "userspace/profile/names.h"

namespace everflame {
namespace {

// A runtime that has not named its program by then is filtered without that name,
constexpr int64_t kStartUpNs = 3 * kSecond;
// unless it says that it is still starting, as with a large heap to touch.
constexpr int64_t kSlowStartUpNs = 120 * kSecond;
// The kubelet reports a container only after it has started.
constexpr int64_t kPodStatusNs = 5 * kSecond;
// The API server tells of a pod before its containers start, but our watch can lag.
constexpr int64_t kWatchLagNs = 30 * kSecond;

std::optional<std::string> SettledLabel(const ProcessLabels& labels, std::string_view name,
                                        bool is_young, bool awaits_pod) {
  const bool is_starting = is_young && labels.naming_runtime != nullptr;
  if (name == names::kPid) return std::to_string(labels.pid);
  if (name == names::kProcess) return labels.name;
  if (name == names::kRuntime) {
    const bool is_loading = is_starting && labels.runtime != labels.naming_runtime->name();
    return is_loading ? std::nullopt : std::optional<std::string>(labels.runtime);
  }
  if (name == names::kServiceName) {
    if (!labels.pod.Value(names::kWorkload).empty()) return labels.service;
    if (awaits_pod && labels.pod.values.empty()) return std::nullopt;
    return is_starting && labels.service == labels.name ? std::nullopt
                                                        : std::optional(labels.service);
  }
  const bool is_late = awaits_pod && (labels.pod.values.empty() || name == names::kContainer);
  return is_late ? std::nullopt : std::optional<std::string>(labels.pod.Value(name));
}

bool IsBlank(const PodLabels& pod) { return pod.values.empty() && !pod.opted_out; }

SharedProcessLabels WithPod(SharedProcessLabels own, PodLabels pod) {
  if (pod == own->pod) return own;
  auto labels = std::make_shared<ProcessLabels>(*own);
  if (!pod.Value(names::kWorkload).empty()) labels->service = pod.Value(names::kWorkload);
  labels->pod = std::move(pod);
  return labels;
}

// Whether the process is as it was, and only its program's name or its pod has become known.
bool CameLate(const ProcessLabels& earlier, const ProcessLabels& now) {
  return earlier.name == now.name && earlier.runtime == now.runtime && earlier.claim == now.claim &&
         IsBlank(earlier.pod);
}

}  // namespace

bool ProcessFilter::Candidate::AwaitsAnnotations(int64_t now_ns) const {
  return labels->pod.annotations == PodLabels::Annotations::kAwaited &&
         now_ns < entered_pod_ns + kWatchLagNs;
}

bool ProcessFilter::Candidate::AwaitsPod(int64_t now_ns) const {
  return AwaitsAnnotations(now_ns) ||
         (labels->pod.may_be_late && now_ns < entered_pod_ns + kPodStatusNs);
}

bool ProcessFilter::Candidate::AwaitsProgramName(int64_t now_ns) const {
  const std::shared_ptr<ProcessImage> live = image.lock();
  return live && live->IsStarting() && now_ns < opened_ns + kSlowStartUpNs;
}

ProcessFilter::Candidate& ProcessFilter::Open(const Record& record,
                                              const std::shared_ptr<ProcessImage>& image) {
  Candidate& process = candidates_[image->id()];
  if (process.labels && record.kind != RECORD_EXEC) return process;
  // Only the program's own file tells some runtimes, such as Go.
  if (rules_.Mention(names::kRuntime)) image->OpenProgramFile();
  process.image = image;
  process.start_ns = record.kind == RECORD_EXEC ? record.time_ns
                                                : static_cast<int64_t>(record.who.process_start_ns);
  process.opened_ns = record.time_ns;
  process.decision = Decision::kUndecided;
  return process;
}

// Returns whether the labels may have changed.
bool ProcessFilter::Relabel(Candidate& process, SharedProcessLabels own_labels) const {
  const PodDirectory* pods = rules_.pods();
  const uint64_t generation = pods != nullptr ? pods->generation() : 0;
  if (own_labels == process.own_labels && generation == process.pods_generation) return false;
  const bool has_moved = !process.labels || process.labels->claim != own_labels->claim;
  if (has_moved) process.entered_pod_ns = MonotonicNs();
  process.pods_generation = generation;
  process.own_labels = own_labels;
  if (pods != nullptr) {
    PodLabels pod = pods->Resolve(own_labels->claim);
    // A process can outlive the record of a pod that was deleted by force.
    if (!has_moved && IsBlank(pod) && !IsBlank(process.labels->pod)) pod = process.labels->pod;
    own_labels = WithPod(std::move(own_labels), std::move(pod));
  }
  process.labels = std::move(own_labels);
  return true;
}

ProcessFilter::Decision ProcessFilter::Decide(const ProcessLabels& labels, bool is_young,
                                              bool awaits_pod) const {
  if (labels.pod.opted_out) return Decision::kExcluded;
  return rules_.Decide(
      [&](std::string_view name) { return SettledLabel(labels, name, is_young, awaits_pod); });
}

void ProcessFilter::Review(Candidate& process, int64_t now_ns) {
  const std::shared_ptr<ProcessImage> image = process.image.lock();
  const SharedProcessLabels earlier = process.labels;
  const bool has_changed = Relabel(process, image ? image->Labels() : process.own_labels);
  if (process.decision != Decision::kUndecided && !has_changed) return;
  const ProcessLabels& labels = *process.labels;
  const bool is_young =
      (image && now_ns < process.start_ns + kStartUpNs) || process.AwaitsProgramName(now_ns);
  const Decision before =
      std::exchange(process.decision, Decide(labels, is_young, process.AwaitsPod(now_ns)));
  if (before == Decision::kUndecided && process.decision == Decision::kExcluded && image &&
      image->IsStarting() && labels.naming_runtime != nullptr &&
      Decide(labels, /*is_young=*/true, /*awaits_pod=*/false) == Decision::kUndecided) {
    ++session_.discarded[labels.naming_runtime->start_up()->left_out_reason];
  }
  if (before == Decision::kExcluded && process.decision == Decision::kIncluded &&
      CameLate(*earlier, labels)) {
    ++session_.discarded[kProcessesIncludedLate];
  }
}

// Each record says what the kernel believes, so a decision that it has lost is simply given again.
void ProcessFilter::TellKernel(const Record& record, Candidate& process) {
  const bool excluded = process.decision == Decision::kExcluded;
  process.skipped_by_kernel = excluded && record.Has(FLAG_EXCLUDED);
  if (record.kind == RECORD_EXIT) return;
  // A thread may not have noticed the last decision yet, while those that it starts do.
  const bool was_excluded = std::exchange(process.told_excluded, excluded);
  if (!excluded && (was_excluded || record.Has(FLAG_EXCLUDED))) {
    session_.kernel.Readmit(record.who);
    has_readmitted_ = true;
  } else if (excluded && !record.Has(FLAG_EXCLUDED) && !session_.kernel.Exclude(record.who)) {
    ++session_.discarded["exclusions_not_stored"];
  }
}

ProcessFilter::Decision ProcessFilter::OnRecord(const Record& record,
                                                const std::shared_ptr<ProcessImage>& image) {
  if (rules_.empty()) {
    if (awaits_program_names_ && image->IsStarting()) {
      Review(Open(record, image), record.time_ns);
    }
    return Decision::kIncluded;
  }
  if (rules_.pods() != nullptr) image->NoticeCgroupMove(record.time_ns);
  Candidate& process = Open(record, image);
  Review(process, record.time_ns);
  // Inside exec, a record may belong to either program. The end of the batch sorts that out.
  if (record.Has(FLAG_EXITING)) return std::max(process.decision, Decision::kUndecided);
  TellKernel(record, process);
  // A pod that may have opted out gets no probes.
  const bool is_known = process.labels->pod.annotations == PodLabels::Annotations::kKnown;
  return is_known ? process.decision : std::min(process.decision, Decision::kUndecided);
}

void ProcessFilter::ReviewAll(int64_t now_ns) {
  for (auto& [image, process] : candidates_) Review(process, now_ns);
}

ProcessFilter::Outcome ProcessFilter::Resolve(uint64_t image, SharedProcessLabels own_labels,
                                              int64_t now_ns) const {
  const auto found = candidates_.find(image);
  if (found == candidates_.end()) {
    Candidate unknown;
    Relabel(unknown, std::move(own_labels));
    return {unknown.labels, Decide(*unknown.labels, /*is_young=*/false, /*awaits_pod=*/false)};
  }
  const Candidate& process = found->second;
  // The session's end must not reveal a pod whose opt-out is on its way.
  if (now_ns == INT64_MAX && process.AwaitsAnnotations(MonotonicNs())) {
    return {process.labels, Decision::kExcluded};
  }
  const bool awaits_label =
      process.AwaitsPod(now_ns) || (awaits_program_names_ && process.AwaitsProgramName(now_ns));
  return {process.labels,
          awaits_label ? std::min(process.decision, Decision::kUndecided) : process.decision};
}

void ProcessFilter::ForgetEnded(int64_t now_ns) {
  absl::erase_if(candidates_, [now_ns](const auto& item) {
    return item.second.image.expired() && !item.second.AwaitsPod(now_ns);
  });
  excluded_processes_ = std::ranges::count_if(
      candidates_, [](const auto& item) { return item.second.skipped_by_kernel; });
}

}  // namespace everflame

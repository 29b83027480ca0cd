#include "userspace/metadata/kubernetes/pod_journal.h"

#include <spdlog/spdlog.h>

#include "userspace/base/clock.h"
#include "userspace/base/files.h"
#include "userspace/base/text.h"
#include "userspace/profile/names.h"

namespace everflame {
namespace {

constexpr int kJournalVersion = 1;
constexpr size_t kMaxJournalBytes = size_t{4} << 20;
// By default, a whole cluster keeps 12,500 pods that have ended.
constexpr size_t kMaxReportedPods = 16'384;
// A new node's first pods start beside the agent. Older starts are not news, and may have been
// counted by an agent whose directory is gone.
constexpr int64_t kLookBackWithoutRecordNs = 600 * kSecond;

const std::string& CgroupUidOf(const Pod& pod) {
  return pod.static_hash.empty() ? pod.uid : pod.static_hash;
}

}  // namespace

PodStart StartOf(const Pod& pod) {
  const auto label = [&](std::string_view name) { return pod.labels.at(std::string(name)); };
  return {.uid = pod.uid,
          .namespace_name = label(names::kNamespace),
          .name = label(names::kPod),
          .workload = label(names::kWorkload),
          .steps = pod.steps};
}

PodJournal::PodJournal(const std::string& directory, int64_t now_unix_ns)
    : path_(directory.empty() ? "" : directory + "/" + kFileName),
      unrecorded_until_unix_ns_(now_unix_ns - now_unix_ns % kSecond + kSecond) {
  if (path_.empty()) return;
  const absl::Status status = Load();
  if (status.ok() || absl::IsNotFound(status)) {
    unrecorded_until_unix_ns_ = status.ok() ? 0 : now_unix_ns - kLookBackWithoutRecordNs;
    return;
  }
  spdlog::warn("kubernetes: pods that have already started are not timed: {}", Message(status));
}

absl::Status PodJournal::Load() {
  ASSIGN_OR_RETURN(const std::string content, ReadFile(path_, kMaxJournalBytes));
  std::string_view text = content;
  const bool has_name = TakeUntil(text, ' ') == kFileName;
  const int version = has_name ? ParseInteger<int>(TakeUntil(text, '\n')).value_or(0) : 0;
  if (version > kJournalVersion) {
    return Failure("{} is a later release's, and is left alone", std::exchange(path_, ""));
  }
  if (version != kJournalVersion || !content.ends_with("\nend\n")) {
    return Failure("{} is damaged, and will be replaced", path_);
  }
  for (std::string_view line : Split(text, '\n')) {
    const std::string_view fact = TakeUntil(line, ' ');
    if (fact == "reported") reported_.emplace(line);
    if (fact == "opted-out") opted_out_.emplace(line);
  }
  return absl::OkStatus();
}

absl::Status PodJournal::Save() {
  if (!has_changed_ || path_.empty()) return absl::OkStatus();
  std::string text = fmt::format("{} {}\n", kFileName, kJournalVersion);
  for (const std::string& uid : reported_) text += fmt::format("reported {}\n", uid);
  for (const std::string& uid : opted_out_) text += fmt::format("opted-out {}\n", uid);
  RETURN_IF_ERROR(ReplacePrivateFileDurably(path_, text + "end\n"));
  has_changed_ = false;
  return absl::OkStatus();
}

std::optional<PodStart> PodJournal::Observe(const Pod& pod) {
  has_changed_ |= pod.opted_out ? opted_out_.insert(CgroupUidOf(pod)).second
                                : opted_out_.erase(CgroupUidOf(pod)) != 0;
  if (reported_.contains(pod.uid)) {
    std::erase(gone_, pod.uid);
    return std::nullopt;
  }
  // Of a pod that we have followed, each step's first time is known, whatever happens later.
  auto& [steps, known_steps] =
      starting_.try_emplace(pod.uid, Starting{.known_steps = pod.first_doubtful_step})
          .first->second;
  for (size_t step = 0; step < known_steps; ++step) {
    if (steps[step] == 0) steps[step] = pod.steps[step];
  }
  return pod.has_ended || pod.steps[kReady] != 0 ? Finish(pod) : std::nullopt;
}

std::optional<PodStart> PodJournal::Finish(const Pod& pod) {
  PodStart start = StartOf(pod);
  start.steps = starting_.extract(pod.uid).mapped().steps;
  if (reported_.size() >= kMaxReportedPods) return std::nullopt;
  reported_.insert(pod.uid);
  has_changed_ = true;
  const bool may_be_repeat = std::ranges::max(start.steps) < unrecorded_until_unix_ns_;
  if (may_be_repeat || start.steps[kCreated] == 0) return std::nullopt;
  return start;
}

void PodJournal::MarkGone(const std::string& uid) {
  if (std::ranges::count(gone_, uid) == 0) gone_.push_back(uid);
  if (gone_.size() <= kMaxGonePods) return;
  reported_.erase(gone_.front());
  gone_.pop_front();
  has_changed_ = true;
}

std::optional<PodStart> PodJournal::Remove(const Pod& pod) {
  std::optional<PodStart> start = Observe(pod);
  if (IsStarting(pod.uid)) start = Finish(pod);
  has_changed_ |= opted_out_.erase(CgroupUidOf(pod)) != 0;
  MarkGone(pod.uid);
  return start;
}

void PodJournal::KeepOnly(const std::vector<Pod>& listed) {
  std::set<std::string_view> uids;
  for (const Pod& pod : listed) uids.insert({pod.uid, pod.static_hash});
  std::erase_if(starting_, [&](const auto& item) { return !uids.contains(item.first); });
  has_changed_ |= std::erase_if(opted_out_, [&](auto& uid) { return !uids.contains(uid); }) != 0;
  for (const std::string& uid : std::set(reported_)) {
    if (!uids.contains(uid) && reported_.contains(uid)) MarkGone(uid);
  }
  unrecorded_until_unix_ns_ = 0;
}

std::vector<std::string> PodJournal::OptedOutUids() const {
  return {opted_out_.begin(), opted_out_.end()};
}

}  // namespace everflame

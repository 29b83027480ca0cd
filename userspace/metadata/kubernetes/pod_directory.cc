#include "userspace/metadata/kubernetes/pod_directory.h"

#include <set>

#include "userspace/profile/names.h"

namespace everflame {
namespace {

// A status forgets a container two restarts later, when its samples may still be on their way.
constexpr size_t kMaxRememberedContainers = 256;

}  // namespace

std::string_view PodLabels::Value(std::string_view name) const {
  const auto found = values.find(std::string(name));
  return found == values.end() ? std::string_view() : found->second;
}

PodDirectory::PodDirectory(std::vector<std::string> copied_names, OwnContainer own)
    : label_names_(std::move(copied_names)), own_(std::move(own)) {
  label_names_.insert(label_names_.begin(), names::kPodLabels.begin(), names::kPodLabels.end());
}

const PodDirectory::Entry* PodDirectory::Find(const PodClaim& claim) const {
  if (claim.empty()) return nullptr;
  // A static pod's mirror can be replaced, or be imitated by a later pod.
  const auto is_better = [](const Entry& one, const Entry& other) {
    return std::pair(one.gone_ns, -one.pod.steps[kCreated]) >
           std::pair(other.gone_ns, -other.pod.steps[kCreated]);
  };
  const Entry* best = nullptr;
  if (claim.pod_uid.size() <= kStaticPodHashDigits) {
    for (const auto& [uid, entry] : entries_) {
      const bool fits = claim.pod_uid.empty() ? entry.pod.containers.contains(claim.container_id)
                                              : entry.pod.static_hash == claim.pod_uid;
      if (fits && (best == nullptr || is_better(entry, *best))) best = &entry;
    }
  }
  if (best != nullptr) return best;
  const auto found = entries_.find(claim.pod_uid);
  return found == entries_.end() ? nullptr : &found->second;
}

PodLabels PodDirectory::Resolve(const PodClaim& claim) const {
  const bool is_own = claim.is_below_root && !own_.pod_uid.empty();
  const std::lock_guard lock(mutex_);
  const Entry* entry = Find(is_own ? PodClaim{.pod_uid = own_.pod_uid} : claim);
  const auto unknown =
      api_server_is_away_ ? PodLabels::Annotations::kUnavailable : PodLabels::Annotations::kAwaited;
  if (entry == nullptr && !is_own && claim.pod_uid.empty()) return {};
  if (entry == nullptr) return {.annotations = unknown, .may_be_late = true};

  PodLabels labels{.values = entry->pod.labels, .opted_out = entry->pod.opted_out};
  if (!entry->is_from_api_server) labels.annotations = unknown;
  const auto container = entry->pod.containers.find(claim.container_id);
  if (is_own || container != entry->pod.containers.end()) {
    labels.values.emplace(names::kContainer, is_own ? own_.name : container->second);
  } else {
    labels.may_be_late = !claim.container_id.empty();  // Or it is the sandbox.
  }
  return labels;
}

size_t PodDirectory::live_pods() const {
  const std::lock_guard lock(mutex_);
  return std::ranges::count_if(entries_, [](const auto& item) {
    return item.second.gone_ns == INT64_MAX && !item.second.pod.labels.empty();
  });
}

PodDirectory::Entry* PodDirectory::FindOrAdd(const std::string& uid) {
  if (entries_.size() >= kMaxPods && !entries_.contains(uid)) {
    // Failed pods stay until they are collected, and one node can have thousands.
    const auto worth = [](const auto& item) {
      const Pod& pod = item.second.pod;
      return std::tuple(item.second.gone_ns, !pod.has_ended, pod.steps[kCreated]);
    };
    const auto oldest = std::ranges::min_element(entries_, {}, worth);
    if (oldest->second.gone_ns == INT64_MAX && !oldest->second.pod.has_ended) return nullptr;
    entries_.erase(oldest);
  }
  return &entries_[uid];
}

bool PodDirectory::Put(const Pod& pod) {
  const std::lock_guard lock(mutex_);
  Entry* entry = FindOrAdd(pod.uid);
  if (entry == nullptr) return false;
  const Entry old = std::exchange(*entry, {.pod = pod, .is_from_api_server = true});
  if (old.pod.containers.size() < kMaxRememberedContainers) {
    entry->pod.containers.insert(old.pod.containers.begin(), old.pod.containers.end());
  }
  const auto seen = [](const Entry& one) {
    return std::tie(one.pod.labels, one.pod.containers, one.pod.opted_out, one.pod.static_hash,
                    one.gone_ns, one.is_from_api_server);
  };
  if (seen(old) != seen(*entry)) ++generation_;
  return true;
}

void PodDirectory::Suggest(const Pod& pod) {
  const std::lock_guard lock(mutex_);
  Entry* entry = FindOrAdd(pod.uid);
  if (entry == nullptr || entry->pod.containers.size() >= kMaxRememberedContainers) return;
  Pod& known = entry->pod;
  const auto amount = [&] {
    return std::tuple(known.labels.size(), known.containers.size(), known.opted_out);
  };
  const auto before = amount();
  known.labels.insert(pod.labels.begin(), pod.labels.end());
  known.containers.insert(pod.containers.begin(), pod.containers.end());
  known.opted_out = known.opted_out || pod.opted_out;
  if (amount() != before) ++generation_;
}

void PodDirectory::SetApiServerAway(bool is_away) {
  const std::lock_guard lock(mutex_);
  if (std::exchange(api_server_is_away_, is_away) != is_away) ++generation_;
}

void PodDirectory::ForgetLongGone(int64_t now_ns) {
  std::erase_if(entries_,
                [&](const auto& item) { return item.second.gone_ns < now_ns - kKeepGoneNs; });
  ++generation_;
}

void PodDirectory::Remove(const std::string& uid, int64_t now_ns) {
  const std::lock_guard lock(mutex_);
  const auto found = entries_.find(uid);
  if (found != entries_.end()) found->second.gone_ns = std::min(found->second.gone_ns, now_ns);
  ForgetLongGone(now_ns);
}

void PodDirectory::KeepOnly(const std::vector<Pod>& listed, int64_t now_ns) {
  std::set<std::string_view> uids;
  for (const Pod& pod : listed) uids.insert(pod.uid);
  const std::lock_guard lock(mutex_);
  for (auto& [uid, entry] : entries_) {
    if (!uids.contains(uid)) entry.gone_ns = std::min(entry.gone_ns, now_ns);
  }
  ForgetLongGone(now_ns);
}

}  // namespace everflame

#pragma once

#include <atomic>
#include <mutex>
#include <vector>

#include "userspace/base/clock.h"
#include "userspace/metadata/kubernetes/pod.h"
#include "userspace/metadata/kubernetes/pod_claim.h"

namespace everflame {

// What a process gets from its pod.
struct PodLabels {
  // Until they are known, the pod may have opted out.
  enum class Annotations : uint8_t {
    kKnown,    // Or there is no pod.
    kAwaited,  // The API server has yet to tell of the pod.
    kUnavailable,
  };

  // Empty if there is no such label.
  std::string_view Value(std::string_view name) const;
  bool operator==(const PodLabels&) const = default;

  std::map<std::string, std::string> values;
  bool opted_out = false;
  Annotations annotations = Annotations::kKnown;
  bool may_be_late = false;  // The API server may be about to name the pod or the container.
};

// The pods of this node. One thread keeps it up to date, and any may read it.
class PodDirectory {
 public:
  static constexpr size_t kMaxPods = 4096;  // With those that have gone, which make room first.
  static constexpr int64_t kKeepGoneNs = 600 * kSecond;

  explicit PodDirectory(std::vector<std::string> copied_names = {}, OwnContainer own = {});

  // All the labels that pods may give.
  const std::vector<std::string>& label_names() const { return label_names_; }
  // Changes whenever a result of Resolve() may have.
  uint64_t generation() const { return generation_; }
  PodLabels Resolve(const PodClaim& claim) const;
  size_t live_pods() const;

  // False if there is no room.
  bool Put(const Pod& pod);
  // For what is known without the API server. It only fills gaps, and lasts until the next list.
  void Suggest(const Pod& pod);
  void SetApiServerAway(bool is_away);
  void Remove(const std::string& uid, int64_t now_ns);
  // After a list: removes every pod that it did not have.
  void KeepOnly(const std::vector<Pod>& listed, int64_t now_ns);

 private:
  struct Entry {
    Pod pod;
    int64_t gone_ns = INT64_MAX;
    bool is_from_api_server = false;
  };

  const Entry* Find(const PodClaim& claim) const;
  Entry* FindOrAdd(const std::string& uid);
  void ForgetLongGone(int64_t now_ns);

  std::vector<std::string> label_names_;
  const OwnContainer own_;
  std::atomic<uint64_t> generation_ = 1;
  mutable std::mutex mutex_;
  bool api_server_is_away_ = false;
  std::map<std::string, Entry> entries_;  // By UID.
};

}  // namespace everflame

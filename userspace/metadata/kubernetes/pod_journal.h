#pragma once

#include <deque>
#include <set>

#include "userspace/metadata/kubernetes/pod.h"

namespace everflame {

// What must outlast the agent: whose start has been reported, and who has opted out.
// docs/kubernetes-labels.md describes the file.
class PodJournal {
 public:
  static constexpr const char* kFileName = "everflame-pods";
  static constexpr size_t kMaxGonePods = 256;

  // With an empty `directory`, nothing is stored.
  PodJournal(const std::string& directory, int64_t now_unix_ns);

  // Returns the pod's start when it is over, and never again. Save() before passing that on.
  std::optional<PodStart> Observe(const Pod& pod);
  // Returns as much of its start as there was, unless that has been reported.
  std::optional<PodStart> Remove(const Pod& pod);
  // After the pods of a list have been observed: removes the others.
  void KeepOnly(const std::vector<Pod>& listed);
  // Writes only if something has changed.
  absl::Status Save();

  bool IsStarting(const std::string& uid) const { return starting_.contains(uid); }
  // As cgroups name them.
  std::vector<std::string> OptedOutUids() const;

 private:
  struct Starting {
    PodStepsUnixNs steps{};
    size_t known_steps = 0;
  };

  absl::Status Load();
  std::optional<PodStart> Finish(const Pod& pod);
  void MarkGone(const std::string& uid);

  std::string path_;
  // Without a record, starts from before this time may have been reported by an earlier agent.
  int64_t unrecorded_until_unix_ns_;
  std::map<std::string, Starting> starting_;
  std::set<std::string> reported_;
  // Reported and deleted. An API server that lags behind may bring them back for a moment.
  std::deque<std::string> gone_;
  std::set<std::string> opted_out_;
  bool has_changed_ = false;
};

// The pod's names and steps.
PodStart StartOf(const Pod& pod);

}  // namespace everflame

#pragma once

#include <condition_variable>
#include <thread>

#include "userspace/base/token_bucket.h"
#include "userspace/metadata/kubernetes/pod_directory.h"
#include "userspace/metadata/kubernetes/pod_journal.h"
#include "userspace/metadata/kubernetes/pod_requests.h"

namespace everflame {

// Keeps a PodDirectory up to date from a thread of its own, and reports each pod's start.
class PodWatcher {
 public:
  struct Options {
    PodRequests::Options requests;
    std::string data_directory;  // May be empty.
    std::string log_directory = "/var/log";
    // Both are called on the watcher's thread.
    std::function<void(const PodStart&)> on_starting = [](const PodStart&) {};
    std::function<void(const PodStart&)> on_started = [](const PodStart&) {};
  };
  struct Report {
    bool connected = false;
    std::map<std::string, uint64_t> requests = {
        {"success", 0}, {"expired", 0}, {"denied", 0}, {"timeout", 0}, {"error", 0}};
    std::map<std::string, uint64_t> discarded = {
        {"malformed", 0}, {"too_large", 0}, {"too_many", 0}};
  };

  PodWatcher(Options options, std::shared_ptr<PodDirectory> directory);
  ~PodWatcher() { Stop(); }
  PodWatcher(const PodWatcher&) = delete;
  PodWatcher& operator=(const PodWatcher&) = delete;

  // Until the first list has succeeded or failed.
  void AwaitFirstResponse(int64_t timeout_ns);
  // Does not wait for a request.
  void Stop();
  Report report() const;

 private:
  void Run();
  absl::Status List();
  absl::Status Watch(int seconds);
  void Apply(const Pod& pod, bool is_deleted);
  void PublishStarts();
  void Count(const absl::Status& outcome);
  void Discard(const char* reason);
  void SetConnected(const absl::Status& status);
  void Pause(int64_t duration_ns);
  void ReadLogNames();

  const Options options_;
  const std::shared_ptr<PodDirectory> directory_;

  // The thread's own.
  PodRequests requests_;
  PodJournal journal_;
  std::string resource_version_;  // Empty if a list is due.
  std::vector<PodStart> starts_;
  std::set<std::string> uids_in_logs_;  // Empty unless the logs were read since the last list.
  bool warned_of_journal_ = false;
  bool warned_of_no_pods_ = false;
  TokenBucket warnings_{300 * kSecond};

  mutable std::mutex mutex_;
  std::condition_variable changed_;
  std::atomic<bool> stopping_ = false;
  bool has_response_ = false;
  Report report_;

  std::thread thread_;
};

}  // namespace everflame

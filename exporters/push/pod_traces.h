#pragma once

#include <mutex>

#include "exporters/push/protocol.h"
#include "userspace/telemetry/pod_start.h"

namespace everflame {

// The starts that wait for one store's next request. Any thread may use it.
class PodStartQueue {
 public:
  static constexpr size_t kMaxStarts = 4096;

  // False if it is full.
  bool Push(const PodStart& start);
  std::vector<PodStart> TakeAll();

 private:
  std::mutex mutex_;
  std::vector<PodStart> starts_;
};

// As each window closes, sends a trace for each start in the queue, with a span for each phase.
Protocol PodTracesProtocol(StoreLabels labels, std::shared_ptr<PodStartQueue> queue);

// The base of the OTLP receiver whose URL was given for profiles.
std::string OtlpBaseUrl(std::string url);

}  // namespace everflame

#include "userspace/agent/health.h"

#include <algorithm>
#include <filesystem>

#include "userspace/base/files.h"
#include "userspace/base/text.h"

namespace everflame {

RunDelaysNs ReadOwnRunDelays() {
  RunDelaysNs delays;
  std::error_code error;
  for (std::filesystem::directory_iterator thread("/proc/self/task", error), end; thread != end;
       thread.increment(error)) {
    const std::string line = ReadFile(thread->path() / "schedstat", 256).value_or("");
    const std::vector<std::string_view> fields = Split(line, ' ');
    if (fields.size() < 2) continue;
    delays[ParseInteger<int>(thread->path().filename().string()).value_or(0)] =
        ParseInteger<int64_t>(fields[1]).value_or(0);
  }
  return delays;
}

// The thread that waited longest counts, since the others may be waiting for it.
double Health::TakeStarvedShare(int64_t span_ns) {
  RunDelaysNs before = std::exchange(delays_, read_delays_());
  int64_t longest_ns = 0;
  for (const auto& [thread, delay_ns] : delays_) {
    longest_ns = std::max(longest_ns, delay_ns - before[thread]);
  }
  return std::min(1.0, ToSeconds(longest_ns) / ToSeconds(span_ns));
}

absl::Status Health::Check(Progress progress, int64_t now_ns) {
  const std::lock_guard lock(mutex_);
  // Anybody may ask, and each peer does before each query.
  if (now_ns >= checked_ns_ + kSecond) {
    const int64_t from_ns = std::exchange(checked_ns_, now_ns);
    const double own_share = 1 - TakeStarvedShare(now_ns - from_ns);
    const auto update = [&](int64_t& stall_ns, int64_t progress_ns) {
      if (progress_ns > from_ns) stall_ns = 0;
      const int64_t span_ns = now_ns - std::clamp(progress_ns, from_ns, now_ns);
      stall_ns += static_cast<int64_t>(own_share * static_cast<double>(span_ns));
    };
    if (progress.sampling_ns != 0) update(sampling_stall_ns_, progress.sampling_ns);
    update(delivery_stall_ns_, progress.delivery_ns);
  }
  if (sampling_stall_ns_ >= kSamplingStallNs) return Failure("sampling has stalled");
  if (delivery_stall_ns_ < kDeliveryStallNs) return absl::OkStatus();
  return Failure("{} has stalled", progress.sampling_ns == 0 ? "the start" : "symbolization");
}

}  // namespace everflame

#include "exporters/push/outbox.h"

#include <algorithm>
#include <utility>

namespace everflame {
namespace {

constexpr int64_t kTryLargerAfterNs = 600 * kSecond;

// A store that refuses even these sizes has some other trouble, and must not be showered with tiny
// requests.
constexpr size_t kSmallestRequestBytes = size_t{4} << 10;
constexpr size_t kSmallestSuspectBytes = size_t{64} << 10;

}  // namespace

void Outbox::Add(const Profile& window, int64_t now_ns) {
  if (now_ns - limit_changed_ns_ > kTryLargerAfterNs) {
    max_request_bytes_ = std::min(2 * max_request_bytes_, protocol_.max_request_bytes);
    limit_changed_ns_ = now_ns;
  }
  Payloads payloads = protocol_.encode(window, max_request_bytes_);
  // The newest window is always tried, even if it alone is over the bound.
  size_t older = queue_.size();
  for (std::unique_ptr<Payload>& payload : payloads) {
    bytes_ += payload->held_bytes();
    queue_.push_back({std::move(payload), now_ns + protocol_.max_age_ns});
  }
  if (payloads.empty()) return;
  for (; older > 0 && bytes_ > max_bytes_; --older) RemoveFirst(counts_.dropped);
}

const Payload* Outbox::Due(int64_t now_ns) {
  while (!empty() && queue_.front().expires_ns <= now_ns) RemoveFirst(counts_.expired);
  return empty() || now_ns < next_attempt_ns() ? nullptr : queue_.front().payload.get();
}

void Outbox::Report(const Delivery& delivery, int64_t now_ns) {
  not_before_ns_ = now_ns + delivery.retry_after_ns;
  switch (delivery.result) {
    case Delivery::kStored:
      if (const size_t rate = protocol_.max_bytes_per_second; rate != 0) {
        not_before_ns_ +=
            static_cast<int64_t>(queue_.front().payload->plain_bytes() * kSecond / rate);
      }
      backoff_.Reset();
      return RemoveFirst(counts_.success);
    case Delivery::kTooLarge:
      if (DivideFirst(kSmallestRequestBytes, now_ns)) return;
      [[fallthrough]];
    case Delivery::kRejected:
      return RemoveFirst(counts_.rejected);
    case Delivery::kThrottled:
      if (SeemsTooLarge(delivery) && DivideFirst(kSmallestSuspectBytes, now_ns)) return;
      [[fallthrough]];
    case Delivery::kUnavailable:
      ++counts_.retried;
      backoff_until_ns_ = now_ns + backoff_.NextPauseNs();
  }
}

void Outbox::Hurry() {
  if (std::exchange(is_hurried_, true)) return;
  backoff_ = Backoff(kFirstBackoffNs, kFirstBackoffNs);
  backoff_until_ns_ = 0;
}

void Outbox::RemoveFirst(uint64_t& count) {
  bytes_ -= queue_.front().payload->held_bytes();
  queue_.pop_front();
  ++count;
}

// A 429 need not say whether the rate or the size was too high. Waiting cures only the first.
bool Outbox::SeemsTooLarge(const Delivery& delivery) {
  Entry& first = queue_.front();
  ++first.times_throttled;
  return delivery.blames_size ||
         (first.times_throttled >= 3 && first.payload->plain_bytes() > kSmallestSuspectBytes);
}

// Later windows are divided in advance, but not to below `lowest_limit`.
bool Outbox::DivideFirst(size_t lowest_limit, int64_t now_ns) {
  const size_t refused_bytes = queue_.front().payload->plain_bytes();
  if (refused_bytes <= kSmallestRequestBytes) return false;
  Payloads parts = queue_.front().payload->Divide();
  if (parts.empty()) return false;

  const int64_t expires_ns = queue_.front().expires_ns;
  RemoveFirst(counts_.split);
  for (; !parts.empty(); parts.pop_back()) {
    bytes_ += parts.back()->held_bytes();
    queue_.push_front({std::move(parts.back()), expires_ns});
  }
  max_request_bytes_ = std::min(max_request_bytes_, std::max(refused_bytes / 2, lowest_limit));
  limit_changed_ns_ = now_ns;
  return true;
}

}  // namespace everflame

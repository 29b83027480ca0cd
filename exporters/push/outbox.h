#pragma once

#include <deque>

#include "exporters/push/store_client.h"
#include "userspace/net/backoff.h"

namespace everflame {

// Requests, by what became of them.
struct ExportCounts {
  uint64_t success = 0;
  uint64_t retried = 0;
  uint64_t split = 0;
  uint64_t rejected = 0;
  uint64_t dropped = 0;
  uint64_t expired = 0;
};

// The requests that wait for one store, oldest first, and the policy for when to send, repeat,
// divide and give up on them. It does no I/O and reads no clock.
class Outbox {
 public:
  // `protocol` must outlive it.
  Outbox(const Protocol& protocol, size_t max_bytes)
      : protocol_(protocol),
        max_bytes_(max_bytes),
        max_request_bytes_(protocol.max_request_bytes) {}

  // Drops the oldest requests if there is no room.
  void Add(const Profile& window, int64_t now_ns);
  // The request to send now, if any. Report what became of it before any other call.
  const Payload* Due(int64_t now_ns);
  void Report(const Delivery& delivery, int64_t now_ns);
  // Shortens the backoff, now and from now on. What the store itself asked for still holds.
  void Hurry();

  bool empty() const { return queue_.empty(); }
  size_t size() const { return queue_.size(); }
  size_t bytes() const { return bytes_; }
  int64_t next_attempt_ns() const { return std::max(backoff_until_ns_, not_before_ns_); }
  const ExportCounts& counts() const { return counts_; }

 private:
  static constexpr int64_t kFirstBackoffNs = 500 * kMillisecond;
  static constexpr int64_t kLongestBackoffNs = 15 * kSecond;

  struct Entry {
    std::unique_ptr<Payload> payload;
    int64_t expires_ns = 0;
    int times_throttled = 0;
  };

  void RemoveFirst(uint64_t& count);
  bool DivideFirst(size_t lowest_limit, int64_t now_ns);
  bool SeemsTooLarge(const Delivery& delivery);

  const Protocol& protocol_;
  const size_t max_bytes_;
  std::deque<Entry> queue_;
  size_t bytes_ = 0;
  ExportCounts counts_;

  size_t max_request_bytes_;  // Below the protocol's once the store has refused a size.
  int64_t limit_changed_ns_ = 0;
  int64_t not_before_ns_ = 0;  // The store's wish: Retry-After, or its rate limit.
  int64_t backoff_until_ns_ = 0;
  Backoff backoff_{kFirstBackoffNs, kLongestBackoffNs};
  bool is_hurried_ = false;
};

}  // namespace everflame

#pragma once

#include <absl/functional/function_ref.h>

#include <deque>

#include "exporters/push/store_client.h"
#include "userspace/net/backoff.h"

namespace everflame {

// Requests, by what became of them. One whose series fared differently counts once for each fate.
struct ExportCounts {
  uint64_t success = 0;
  uint64_t retried = 0;
  uint64_t split = 0;
  uint64_t rejected = 0;
  uint64_t dropped = 0;
  uint64_t expired = 0;
  uint64_t unconfirmed = 0;
};

// The requests that wait for one store, oldest first, and the policy for when to send, repeat,
// divide and give up on them. It does no I/O and reads no clock.
class Outbox {
 public:
  struct Entry {
    std::unique_ptr<Payload> payload;
    int64_t expires_ns = 0;
    bool was_refused = false;  // The store has turned down these very series.
    uint64_t number = 0;       // Another content gets another number.
    int times_throttled = 0;
    bool was_ignored = false;
  };

  // `protocol` must outlive it.
  Outbox(const Protocol& protocol, size_t max_bytes)
      : protocol_(protocol),
        max_bytes_(max_bytes),
        max_request_bytes_(protocol.max_request_bytes) {}

  // Both drop the oldest requests if there is no room.
  void Add(const Profile& window, int64_t now_ns);
  // Takes a request of an earlier run, before any window.
  void Restore(Entry entry);

  // The request to send now, if any. It is not dropped before the next Report() or Due().
  const Payload* Due(int64_t now_ns);
  void Report(const Delivery& delivery, int64_t now_ns);
  // Shortens the backoff, now and from now on. What the store itself asked for still holds.
  void Hurry();
  // For a request that stays open. An alert on failures must see a store that hangs.
  void CountTimeout() { ++counts_.retried; }

  void ForEach(absl::FunctionRef<void(const Entry&)> visit) const;
  bool empty() const { return size() == 0; }
  size_t size() const { return fresh_.size() + refused_.size(); }
  size_t bytes() const { return bytes_; }
  int64_t next_attempt_ns() const;
  const ExportCounts& counts() const { return counts_; }

 private:
  using Queue = std::deque<Entry>;

  static constexpr int64_t kFirstBackoffNs = 500 * kMillisecond;
  static constexpr int64_t kLongestBackoffNs = 15 * kSecond;

  struct Pause {
    void Lengthen(int64_t now_ns) { until_ns = now_ns + backoff.NextPauseNs(); }

    Backoff backoff{kFirstBackoffNs, kLongestBackoffNs};
    int64_t until_ns = 0;
  };

  // Whatever the store has never refused goes first.
  Queue& Next() {
    if (offered_ != nullptr) return *offered_;
    return fresh_.empty() ? refused_ : fresh_;
  }
  Entry NewEntry(std::unique_ptr<Payload> payload, int64_t expires_ns, bool was_refused);
  Entry TakeFirst(Queue& queue);
  void MakeRoom(size_t spared);
  void ReportStored(size_t plain_bytes);
  void ReportRefusals(const Delivery& delivery, int64_t now_ns);
  bool DivideFirst(size_t lowest_limit, int64_t now_ns);
  bool SeemsTooLarge(bool blames_size);

  const Protocol& protocol_;
  const size_t max_bytes_;
  Queue fresh_;
  Queue refused_;  // These take turns, so that a series over its quota holds up no other.
  Queue* offered_ = nullptr;  // Its first request is what Due() has returned.
  size_t bytes_ = 0;
  uint64_t last_number_ = 0;
  ExportCounts counts_;

  size_t max_request_bytes_;  // Below the protocol's once the store has refused a size.
  int64_t limit_changed_ns_ = 0;
  int64_t not_before_ns_ = 0;  // The store's wish: Retry-After, or its rate limit.
  Pause pause_;
  Pause refused_pause_;
  bool is_hurried_ = false;
};

}  // namespace everflame

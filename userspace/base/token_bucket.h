#pragma once

#include <algorithm>
#include <cstdint>

namespace everflame {

// Limits how often something happens. It starts full, and earns one token every `ns_per_token`.
// With a capacity of one, TryTake() succeeds at most once in that time.
class TokenBucket {
 public:
  explicit TokenBucket(int64_t ns_per_token, int64_t capacity = 1)
      : ns_per_token_(ns_per_token), slack_ns_((capacity - 1) * ns_per_token) {}

  bool HasToken(int64_t now_ns) const { return full_at_ns_ <= now_ns + slack_ns_; }
  // Takes them even if they are not there. The debt is then earned back first.
  void Take(int64_t now_ns, int64_t tokens = 1) {
    full_at_ns_ = std::max(full_at_ns_, now_ns) + tokens * ns_per_token_;
  }
  bool TryTake(int64_t now_ns) {
    if (!HasToken(now_ns)) return false;
    Take(now_ns);
    return true;
  }
  void Refill() { full_at_ns_ = INT64_MIN; }

 private:
  int64_t ns_per_token_;
  int64_t slack_ns_;
  int64_t full_at_ns_ = INT64_MIN;
};

}  // namespace everflame

#pragma once

#include <mutex>
#include <set>
#include <string>
#include <string_view>

#include "userspace/base/clock.h"
#include "userspace/net/server/http.h"

// An agent or `everflame query` proves that it has the token without sending it. What it sends
// instead is good for one request, to one run of one agent, once, and for about a minute.
namespace everflame {

// The receiver's own clock, in milliseconds. Signatures are dated by it, so that the machines'
// clocks need not agree.
constexpr const char* kSignatureClockHeader = "x-everflame-clock";

struct RequestToSign {
  std::string_view instance;  // The receiver's.
  std::string_view method;
  std::string_view target;  // The path and the query.
  std::string_view body;
  int64_t clock_ms = 0;
};

// The value of the header Authorization.
std::string SignRequest(std::string_view token, const RequestToSign& request);

// A request is admitted before its body is read, so that is checked apart. True if it is unsigned.
bool BodyIsAsSigned(const HttpRequest& request);

// Any thread may call any method.
class SignatureChecker {
 public:
  static constexpr int64_t kValidMs = 60'000;
  static constexpr size_t kMaxRemembered = 16384;

  explicit SignatureChecker(std::string instance) : instance_(std::move(instance)) {}

  int64_t ClockMs() const { return (MonotonicNs() - start_ns_) / kMillisecond; }

  // Whether the request's head is signed with `token`, for this agent, of late, and is new.
  bool Accept(std::string_view token, const HttpRequest& request, int64_t clock_ms);

 private:
  const std::string instance_;
  const int64_t start_ns_ = MonotonicNs();
  std::mutex mutex_;
  std::set<std::pair<int64_t, uint64_t>> used_;  // Each signature's clock and nonce.
  int64_t forgotten_until_ms_ = -1;              // Signatures of then or earlier are refused.
};

}  // namespace everflame

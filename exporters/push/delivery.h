#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

namespace everflame {

// Those of a payload's series that the store did not take.
struct SeriesRefusals {
  std::vector<size_t> for_now;  // Their indices.
  size_t for_good = 0;
  bool may_be_too_large = false;  // Which is not so if the store has named a quota.

  size_t size() const { return for_now.size() + for_good; }
};

// What became of one attempt.
struct Delivery {
  enum Result { kStored, kRejected, kTooLarge, kThrottled, kUnavailable };

  Result result = kStored;
  bool blames_size = false;  // The text of a 429 speaks of a size.
  int64_t retry_after_ns = 0;
  std::string problem;      // Safe to log.
  SeriesRefusals refusals;  // If there are any, the other series were stored.
  bool has_response = false;
  bool is_unconfirmed = false;  // All of it went out and nothing came back, so it may be stored.
  bool was_ignored = false;     // The same, while the store responded to another request.
};

// What became of a payload whose series each went in a request of their own.
Delivery JoinDeliveries(std::span<const Delivery> of_series);

}  // namespace everflame

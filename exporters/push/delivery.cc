#include "exporters/push/delivery.h"

#include <absl/strings/match.h>

#include <algorithm>

namespace everflame {
namespace {

// By OTLP, Pyroscope before 2.2.1 gives 500 for most failures, and the true status in the text.
Delivery::Result ResultOf(const Delivery& series) {
  const auto says = [&](const char* words) { return absl::StrContains(series.problem, words); };
  if (series.result != Delivery::kRejected || !says("push series with index ") ||
      says("invalid_argument") || says("InvalidArgument")) {
    return series.result;
  }
  return says("resource_exhausted") ? Delivery::kThrottled : Delivery::kUnavailable;
}

bool NamesQuota(const Delivery& series) {
  return absl::StrContains(series.problem, "next reset at") ||
         absl::StrContains(series.problem, "series limit");
}

}  // namespace

Delivery JoinDeliveries(std::span<const Delivery> of_series) {
  Delivery whole;
  bool fared_alike = true;
  for (size_t index = 0; index < of_series.size(); ++index) {
    const Delivery& series = of_series[index];
    const Delivery::Result result = ResultOf(series);
    fared_alike &= result == ResultOf(of_series.front());
    whole.has_response |= series.has_response;
    whole.is_unconfirmed |= series.is_unconfirmed;
    whole.retry_after_ns = std::max(whole.retry_after_ns, series.retry_after_ns);
    if (result == Delivery::kStored) continue;
    if (whole.result == Delivery::kStored) {
      whole.result = result;
      whole.problem = series.problem;
    }
    if (result == Delivery::kRejected) {
      ++whole.refusals.for_good;
      continue;
    }
    whole.refusals.for_now.push_back(index);
    whole.blames_size |= series.blames_size || result == Delivery::kTooLarge;
    whole.refusals.may_be_too_large |= result != Delivery::kUnavailable && !NamesQuota(series);
  }
  // An outage keeps the order of the queue. Series over a quota must step out of it.
  if (fared_alike && whole.result != Delivery::kThrottled) whole.refusals = {};
  return whole;
}

}  // namespace everflame

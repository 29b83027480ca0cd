#include "exporters/push/outbox.h"

#include <absl/cleanup/cleanup.h>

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
  for (std::unique_ptr<Payload>& payload : payloads) {
    fresh_.push_back(NewEntry(std::move(payload), now_ns + protocol_.max_age_ns, false));
  }
  // The newest window is always tried, even if it alone is over the bound.
  if (!payloads.empty()) MakeRoom(payloads.size());
}

void Outbox::Restore(Entry entry) {
  bytes_ += entry.payload->held_bytes();
  last_number_ = std::max(last_number_, entry.number);
  (entry.was_refused ? refused_ : fresh_).push_back(std::move(entry));
  MakeRoom(1);
}

const Payload* Outbox::Due(int64_t now_ns) {
  offered_ = nullptr;
  for (Queue* queue : {&fresh_, &refused_}) {
    counts_.expired += std::erase_if(*queue, [&](const Entry& entry) {
      if (entry.expires_ns > now_ns) return false;
      bytes_ -= entry.payload->held_bytes();
      return true;
    });
  }
  if (empty() || now_ns < next_attempt_ns()) return nullptr;
  offered_ = &Next();
  return offered_->front().payload.get();
}

void Outbox::Report(const Delivery& delivery, int64_t now_ns) {
  const absl::Cleanup ends_offer = [this] { offered_ = nullptr; };
  not_before_ns_ = now_ns + delivery.retry_after_ns;
  // A store that is merely too slow for the timeout would get a copy with every attempt.
  if (delivery.was_ignored && std::exchange(Next().front().was_ignored, true)) {
    TakeFirst(Next());
    ++counts_.unconfirmed;
    return;
  }
  if (delivery.refusals.size() != 0) return ReportRefusals(delivery, now_ns);
  switch (delivery.result) {
    case Delivery::kStored:
      if (&Next() == &refused_) refused_pause_.backoff.Reset();
      return ReportStored(TakeFirst(Next()).payload->plain_bytes());
    case Delivery::kTooLarge:
      if (DivideFirst(kSmallestRequestBytes, now_ns)) return;
      [[fallthrough]];
    case Delivery::kRejected:
      TakeFirst(Next());
      ++counts_.rejected;
      return;
    case Delivery::kThrottled:
      if (SeemsTooLarge(delivery.blames_size) && DivideFirst(kSmallestSuspectBytes, now_ns)) return;
      [[fallthrough]];
    case Delivery::kUnavailable:
      ++counts_.retried;
      pause_.Lengthen(now_ns);
  }
}

void Outbox::Hurry() {
  if (std::exchange(is_hurried_, true)) return;
  pause_ = {.backoff = Backoff(kFirstBackoffNs, kFirstBackoffNs)};
  refused_pause_.until_ns = 0;
}

void Outbox::ForEach(absl::FunctionRef<void(const Entry&)> visit) const {
  std::ranges::for_each(fresh_, visit);
  std::ranges::for_each(refused_, visit);
}

int64_t Outbox::next_attempt_ns() const {
  const bool only_refused = fresh_.empty() && !refused_.empty();
  return std::max({pause_.until_ns, not_before_ns_, only_refused ? refused_pause_.until_ns : 0});
}

Outbox::Entry Outbox::NewEntry(std::unique_ptr<Payload> payload, int64_t expires_ns,
                               bool was_refused) {
  bytes_ += payload->held_bytes();
  return {std::move(payload), expires_ns, was_refused, ++last_number_};
}

Outbox::Entry Outbox::TakeFirst(Queue& queue) {
  Entry first = std::move(queue.front());
  queue.pop_front();
  bytes_ -= first.payload->held_bytes();
  return first;
}

// What the store has refused goes first, as it is the least likely to be taken.
void Outbox::MakeRoom(size_t spared) {
  std::optional<Entry> under_way;
  if (offered_ != nullptr) {
    under_way = std::move(offered_->front());
    offered_->pop_front();
  }
  for (; bytes_ > max_bytes_ && size() > spared; ++counts_.dropped) {
    const auto oldest = std::ranges::min_element(refused_, {}, &Entry::expires_ns);
    if (oldest != refused_.end()) std::rotate(refused_.begin(), oldest, oldest + 1);
    TakeFirst(refused_.empty() ? fresh_ : refused_);
  }
  if (under_way) offered_->push_front(*std::move(under_way));
}

void Outbox::ReportStored(size_t plain_bytes) {
  if (const size_t rate = protocol_.max_bytes_per_second; rate != 0) {
    not_before_ns_ += static_cast<int64_t>(plain_bytes * kSecond / rate);
  }
  pause_.backoff.Reset();
  ++counts_.success;
}

// The store has kept the other series, and they must not be sent again.
void Outbox::ReportRefusals(const Delivery& delivery, int64_t now_ns) {
  const SeriesRefusals& refusals = delivery.refusals;
  const size_t sent_series = Next().front().payload->series_count();
  if (refusals.for_now.size() >= sent_series && refusals.may_be_too_large &&
      SeemsTooLarge(delivery.blames_size) && DivideFirst(kSmallestSuspectBytes, now_ns)) {
    return;
  }
  const Entry sent = TakeFirst(Next());
  std::unique_ptr<Payload> rest = sent.payload->Only(refusals.for_now);
  const bool took_some = refusals.size() < sent_series;
  if (took_some) {
    ReportStored(sent.payload->plain_bytes() - (rest ? rest->plain_bytes() : 0));
    if (sent.was_refused) refused_pause_.backoff.Reset();
  }
  if (refusals.for_good != 0 || !rest) ++counts_.rejected;
  if (!rest) return;

  ++counts_.retried;
  if (!took_some && !sent.was_refused) pause_.Lengthen(now_ns);
  if (sent.was_refused || refused_.empty()) refused_pause_.Lengthen(now_ns);
  Entry entry = NewEntry(std::move(rest), sent.expires_ns, true);
  entry.times_throttled = sent.times_throttled;
  entry.was_ignored = sent.was_ignored;
  // A first refusal may be over in a second. Those that have lasted wait behind it.
  refused_.insert(sent.was_refused ? refused_.end() : refused_.begin(), std::move(entry));
}

// A 429 need not say whether the rate or the size was too high. Waiting cures only the first.
bool Outbox::SeemsTooLarge(bool blames_size) {
  Entry& first = Next().front();
  ++first.times_throttled;
  return blames_size ||
         (first.times_throttled >= 3 && first.payload->plain_bytes() > kSmallestSuspectBytes);
}

// Later windows are divided in advance, but not to below `lowest_limit`.
bool Outbox::DivideFirst(size_t lowest_limit, int64_t now_ns) {
  Queue& queue = Next();
  const size_t refused_bytes = queue.front().payload->plain_bytes();
  if (refused_bytes <= kSmallestRequestBytes) return false;
  Payloads parts = queue.front().payload->Divide();
  if (parts.empty()) return false;

  const Entry whole = TakeFirst(queue);
  ++counts_.split;
  for (; !parts.empty(); parts.pop_back()) {
    queue.push_front(NewEntry(std::move(parts.back()), whole.expires_ns, whole.was_refused));
  }
  max_request_bytes_ = std::min(max_request_bytes_, std::max(refused_bytes / 2, lowest_limit));
  limit_changed_ns_ = now_ns;
  return true;
}

}  // namespace everflame

#include "userspace/collector/period_queue.h"

#include <absl/container/flat_hash_map.h>

#include <thread>

#include "userspace/base/clock.h"

namespace everflame {
namespace {

// Sums the samples of each thread that differ only in their stacks.
std::vector<RawSample> WithoutAnyStacks(std::vector<RawSample> samples) {
  absl::flat_hash_map<std::tuple<pid_t, uint64_t, int32_t, WaitHint>, size_t> places;
  std::vector<RawSample> sums;
  for (RawSample& sample : samples) {
    Situation& situation = sample.situation;
    const auto [place, is_new] = places.try_emplace(
        std::tuple(sample.tid, situation.image, situation.syscall, situation.hint), sums.size());
    if (is_new) {
      situation.user = situation.kernel = nullptr;
      situation.pause = {};
      sample.allocated_class = nullptr;
      sample.stacks = 0;
      sums.push_back(std::move(sample));
      continue;
    }
    RawSample& sum = sums[place->second];
    for (const auto amount : {&RawSample::ticks, &RawSample::cpu_ns, &RawSample::blocked_ns,
                              &RawSample::runqueue_ns, &RawSample::allocated_bytes}) {
      sum.*amount += sample.*amount;
    }
  }
  return sums;
}

}  // namespace

bool PeriodQueue::TryPush(Period& period) {
  uint64_t all = 0;
  uint64_t too_deep = 0;
  uint64_t truncated = 0;
  for (const RawSample& sample : period.raw.samples) {
    all += sample.stacks;
    const Stack* stack = sample.situation.user.get();
    if (stack == nullptr || !stack->truncated) continue;
    (stack->frames.size() >= max_depth_ ? too_deep : truncated) += sample.stacks;
  }
  period.queued_ns = MonotonicNs();
  if (!queue_.TryPush(period, sizeof(Period) + period.raw.bytes)) return false;
  complete_ += all - too_deep - truncated;
  too_deep_ += too_deep;
  truncated_ += truncated;
  return true;
}

void PeriodQueue::HoldTotals(Period period) {
  RawProfile& raw = period.raw;
  for (const RawSample& sample : raw.samples) lost_stacks_ += sample.stacks;
  if (held_) {
    std::ranges::move(held_->raw.samples, std::back_inserter(raw.samples));
    for (JvmUsage& usage : raw.jvm_usage) AppendJvmUsage(std::move(usage), held_->raw.jvm_usage);
    raw.jvm_usage = std::move(held_->raw.jvm_usage);
    raw.start_unix_ns = held_->raw.start_unix_ns;
    raw.duration_ns += held_->raw.duration_ns;
    period.ends_window = period.ends_window || held_->ends_window;
  }
  raw.samples = WithoutAnyStacks(std::move(raw.samples));
  // Half of it is for labels, since many may be the only sample of their process.
  constexpr size_t kBytesPerTotal = 2 * sizeof(RawSample);
  if (const size_t most = max_bytes_ / 4 / kBytesPerTotal; raw.samples.size() > most) {
    lost_totals_ += raw.samples.size() - most;
    std::ranges::sort(raw.samples, std::greater(), &RawSample::cpu_ns);
    raw.samples.resize(most);
  }
  raw.samples.shrink_to_fit();
  raw.bytes = raw.samples.size() * kBytesPerTotal;
  held_ = std::move(period);
}

void PeriodQueue::Push(Period period) {
  if (held_ && TryPush(*held_)) held_.reset();
  if (held_ || !TryPush(period)) HoldTotals(std::move(period));
}

void PeriodQueue::Finish(Period last) {
  for (Period* period : {held_ ? &*held_ : nullptr, &last}) {
    while (period != nullptr && !TryPush(*period)) {
      std::this_thread::sleep_for(std::chrono::milliseconds(10));
    }
  }
  queue_.Close();
}

void PeriodQueue::AskToReleaseCaches() {
  Period request{.only_releases_caches = true};
  TryPush(request);
}

bool PeriodQueue::IsBehind(int64_t now_ns) const {
  constexpr int64_t kLongestDelayNs = 5 * kSecond;
  const int64_t queued_ns = naming_queued_ns_;
  return queued_ns != 0 && (held_ || now_ns - queued_ns > kLongestDelayNs);
}

void PeriodQueue::FillIn(Health& health) const {
  health.samples = {{"complete", complete_}, {"too_deep", too_deep_}, {"truncated", truncated_}};
  health.lost["naming_too_slow"] = lost_stacks_;
  health.discarded["thread_totals"] = lost_totals_;
}

std::optional<Period> PeriodQueue::Pop() {
  naming_queued_ns_ = 0;
  std::optional<Period> period = queue_.Pop();
  if (period) naming_queued_ns_ = period->queued_ns;
  return period;
}

}  // namespace everflame

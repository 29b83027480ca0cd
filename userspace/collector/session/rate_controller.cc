#include "userspace/collector/session/rate_controller.h"

#include <algorithm>
#include <cmath>

#include "userspace/base/clock.h"

namespace everflame {
namespace {

constexpr int64_t kControlIntervalNs = 250 * kMillisecond;
constexpr int64_t kMaxWaitThresholdNs = 30 * kSecond;  // More does not fit the kernel's picker.
constexpr int64_t kMaxCpuPeriodNs = kSecond;
// So few ticks are not what fills the ring, and the kernel still thins them while it is full.
constexpr int64_t kMaxPeriodForRingNs = kSecond / 10;
constexpr int64_t kIdleBeforeSpeedingUpNs = 5 * kSecond;
constexpr int64_t kIdleAfterLongOverloadNs = 30 * kSecond;
constexpr int kMaxSlowdown = 16;

}  // namespace

void RateController::Observe(int64_t now_ns, uint64_t wait_samples, uint64_t shed_waits,
                             uint64_t lost_ticks) {
  waits_ += wait_samples + shed_waits;
  lost_ticks_ = lost_ticks_ || lost_ticks != 0;
  // Many threads waking at once are no trend, so even a burst gets some time to pass.
  const bool burst = static_cast<double>(waits_) > wait_budget_;
  if (now_ns - since_ns_ < (burst ? kControlIntervalNs / 4 : kControlIntervalNs)) return;
  if (chosen_.wait_threshold_ns != 0) AdjustWaitThreshold(ToSeconds(now_ns - since_ns_));
  if (chosen_.cpu_period_ns != 0) AdjustCpuPeriod(now_ns);
  since_ns_ = now_ns;
  waits_ = 0;
  lost_ticks_ = false;
}

void RateController::SetOverloaded(int64_t now_ns, bool overloaded) {
  if (overloaded) {
    if (slowdown_ == 1) overload_began_ns_ = now_ns;
    // Overload shows only a batch or two after its cause, so a quick recovery would bring it back.
    needed_idle_ns_ =
        std::clamp(now_ns - overload_began_ns_, kIdleBeforeSpeedingUpNs, kIdleAfterLongOverloadNs);
    idle_since_ns_ = now_ns;
    if (now_ns - slowed_ns_ < kSecond) return;
    slowed_ns_ = now_ns;
    slowdown_ = std::min(2 * slowdown_, kMaxSlowdown);
  } else if (now_ns - idle_since_ns_ >= needed_idle_ns_) {
    idle_since_ns_ = now_ns;
    slowdown_ = std::max(slowdown_ / 2, 1);
  }
}

SamplingRates RateController::rates() const {
  const int64_t slowed_period_ns = std::min(slowdown_ * chosen_.cpu_period_ns, kMaxCpuPeriodNs);
  return {.cpu_period_ns = std::max(rates_.cpu_period_ns, slowed_period_ns),
          .wait_threshold_ns = rates_.wait_threshold_ns};
}

void RateController::AdjustWaitThreshold(double seconds) {
  const double load = static_cast<double>(waits_) / seconds / (wait_budget_ / slowdown_);
  if (load > 0.5 && load <= 1) return;
  // It halves each second however seldom an idle agent looks, but not so far as to pass the budget.
  const double decay = std::clamp(std::pow(0.5, seconds), std::min(load / 0.7, 0.7), 0.7);
  const double factor = load > 1 ? std::min(load * 1.2, 4.0) : decay;
  rates_.wait_threshold_ns =
      std::clamp(static_cast<int64_t>(static_cast<double>(rates_.wait_threshold_ns) * factor),
                 chosen_.wait_threshold_ns, kMaxWaitThresholdNs);
}

void RateController::AdjustCpuPeriod(int64_t now_ns) {
  if (lost_ticks_) {
    rates_.cpu_period_ns =
        std::max(std::min(2 * rates_.cpu_period_ns, kMaxPeriodForRingNs), chosen_.cpu_period_ns);
  } else if (now_ns - period_changed_ns_ >= kIdleBeforeSpeedingUpNs) {
    rates_.cpu_period_ns = std::max(rates_.cpu_period_ns / 2, chosen_.cpu_period_ns);
  } else {
    return;
  }
  period_changed_ns_ = now_ns;
}

}  // namespace everflame

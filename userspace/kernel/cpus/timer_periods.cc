#include "userspace/kernel/cpus/timer_periods.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "userspace/base/clock.h"

namespace everflame {
namespace {

constexpr int64_t kSamplesPerPeriod = 400;
constexpr int kCandidates = 24;

// The sum in the Erdős-Turán inequality, which bounds by how many samples a part of the work's
// cycle can miss its share. It is large when the two periods are near a simple ratio.
double Resonance(double period_ns, double cycle_ns) {
  const double ratio = std::max(period_ns / cycle_ns, cycle_ns / period_ns);
  double sum = 0;
  for (int rounds = 1; rounds <= 32; ++rounds) {
    sum += 1 / (rounds * std::abs(rounds * ratio - std::rint(rounds * ratio)) + 1e-9);
  }
  return sum;
}

double ResonanceWithRoundCycles(double period_ns) {
  double product = 1;
  // A second counts twice: a recording has the fewest rounds of it.
  for (const int64_t cycle_ms : {1, 10, 100, 1000, 1000}) {
    product *= Resonance(period_ns, static_cast<double>(cycle_ms * kMillisecond));
  }
  return product;
}

}  // namespace

TimerPeriods::TimerPeriods(int64_t mean_ns, int64_t now_ns, uint32_t seed)
    : random_(seed), mean_ns_(mean_ns) {
  Draw(now_ns);
}

bool TimerPeriods::Update(int64_t mean_ns, int64_t now_ns) {
  const int64_t elapsed_ns = now_ns - drawn_ns_;
  if (mean_ns != mean_ns_) {
    mean_ns_ = mean_ns;
    surplus_samples_ = 0;
  } else if (elapsed_ns >= std::max(kSamplesPerPeriod * mean_ns_, kSecond)) {
    const int64_t samples = elapsed_ns / period_ns_;  // The one that was under way is lost.
    surplus_samples_ += static_cast<double>(samples) -
                        static_cast<double>(elapsed_ns) / static_cast<double>(mean_ns_);
  } else {
    return false;
  }
  Draw(now_ns);
  return true;
}

void TimerPeriods::Draw(int64_t now_ns) {
  // Within seconds, this drift spreads samples over work at the mean rate as well as chance would.
  const double widest = std::min(0.03, 0.25 * std::sqrt(ToSeconds(mean_ns_)));
  std::uniform_real_distribution<double> offsets(0.4 * widest, widest);
  const bool is_ahead =
      surplus_samples_ == 0 ? std::bernoulli_distribution()(random_) : surplus_samples_ > 0;
  const double direction = is_ahead ? -1 : 1;
  double least = std::numeric_limits<double>::infinity();
  for (int i = 0; i < kCandidates; ++i) {
    const double period_ns =
        std::rint(static_cast<double>(mean_ns_) / (1 + direction * offsets(random_)));
    if (const double resonance = ResonanceWithRoundCycles(period_ns); resonance < least) {
      least = resonance;
      period_ns_ = static_cast<int64_t>(period_ns);
    }
  }
  drawn_ns_ = now_ns;
}

}  // namespace everflame

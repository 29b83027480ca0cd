#pragma once

#include <cstdint>
#include <random>

namespace everflame {

// Chooses the periods of the sampling timers, so that they cannot stay in step with periodic work.
//
// A timer has one period until it is set again, which interrupts its CPU. So each period lasts for
// some hundred samples. It is a little off the mean, to drift past work at the sampling rate
// itself, and of several random candidates it is the one whose samples spread most evenly over
// work that repeats at round intervals. Short and long periods alternate to keep the mean.
class TimerPeriods {
 public:
  TimerPeriods(int64_t mean_ns, int64_t now_ns, uint32_t seed);

  int64_t period_ns() const { return period_ns_; }
  // True if there is a new period. It is assumed that the timers then start afresh.
  bool Update(int64_t mean_ns, int64_t now_ns);

 private:
  void Draw(int64_t now_ns);

  std::minstd_rand random_;
  int64_t mean_ns_;
  int64_t period_ns_ = 0;
  int64_t drawn_ns_ = 0;
  double surplus_samples_ = 0;  // Of each timer, over what the mean period would have given.
};

}  // namespace everflame

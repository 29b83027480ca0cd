#pragma once

#include <cstddef>

#include "userspace/profile/profile.h"

namespace everflame {

// How far two amounts can differ when nothing has changed. For any box of a flame graph:
//
//   variance    = coarse * max(before, after) + fine * min(before, after)
//   noise       = sqrt(z * z * variance + (drift * before) ** 2)
//   significant = abs(after - before) > noise
//
// The larger amount goes with the larger weight, because a few heavy samples prove little.
struct NoiseModel {
  double coarse = 1;  // What one sample weighs, on the side where that is more,
  double fine = 1;    // and on the other.
  double z = 3;       // Standard deviations. It grows with the number of functions compared.
  double drift = 0;   // The fraction by which a machine's speed differs between two runs.

  double Variance(double before, double after) const;
  double Noise(double before, double after) const;
  bool Differ(double before, double after) const;
};

// What one sample of this type weighs, in the type's unit.
double SampleWeight(const Profile& profile, size_t type);

// The z at which unchanged code shows any change in 1 % of comparisons of this many amounts.
double ZForComparisons(size_t count);

// The default drift for runs that hold this much time. Longer runs average more of it out.
// A JVM that is warming up also compiles the same program differently in each run.
double DriftForSeconds(double seconds, bool warming_up);

}  // namespace everflame

#pragma once

#include <span>
#include <vector>

#include "userspace/history/downsample.h"
#include "userspace/profile/merge.h"

namespace everflame {

// Sums profiles of different times, and downsamples the sum whenever it reaches twice its limit.
class BoundedSum {
 public:
  BoundedSum(std::vector<Profile::ValueType> types, SizeLimit limit);

  // One that measures a type differently is left out, and a comment says so.
  void Add(const Profile& profile, const SampleFilter& filter = {});

  // At most twice the limit, so that no detail is given up without need.
  Profile Build() &&;
  Profile BuildWithinLimit() &&;

 private:
  void AddPortion(const Profile& profile, std::span<const Profile::Sample> samples,
                  const SampleFilter& filter);
  void DownsampleAbove(size_t factor);

  SizeLimit limit_;
  ProfileMerger merger_;
  bool downsampled_ = false;
};

}  // namespace everflame

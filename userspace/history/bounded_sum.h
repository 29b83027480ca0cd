#pragma once

#include <optional>
#include <span>

#include "userspace/history/downsample.h"
#include "userspace/profile/builder.h"
#include "userspace/profile/view/selector.h"

namespace everflame {

// The samples and labels that somebody wants.
struct SampleFilter {
  bool Keeps(std::string_view label) const;

  Selector selector;
  std::optional<std::vector<std::string>> labels;  // All of them if absent.
  bool stacks = true;
};

// Sums profiles of different times, and condenses the sum whenever it reaches twice its limit.
class BoundedSum {
 public:
  BoundedSum(std::vector<Profile::ValueType> types, SizeLimit limit);

  void Add(const Profile& profile, const SampleFilter& filter = {});

  // At most twice the limit, so that no detail is given up without need.
  Profile Build() &&;
  Profile BuildWithinLimit() &&;

 private:
  void AddHeader(const Profile& profile);
  void AddSamples(const Profile& profile, std::span<const Profile::Sample> samples,
                  const SampleFilter& filter);
  void DownsampleAbove(size_t factor);

  SizeLimit limit_;
  ProfileBuilder builder_;
  Profile header_;
  bool downsampled_ = false;
};

}  // namespace everflame

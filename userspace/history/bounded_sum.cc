#include "userspace/history/bounded_sum.h"

#include <algorithm>
#include <iterator>
#include <utility>

#include "userspace/base/status.h"
#include "userspace/profile/time/moments.h"

namespace everflame {

BoundedSum::BoundedSum(std::vector<Profile::ValueType> types, SizeLimit limit)
    : limit_(limit), merger_(ProfileMerger::InSequence(std::move(types))) {}

void BoundedSum::Add(const Profile& profile, const SampleFilter& filter) {
  if (const absl::Status status = merger_.AddHeader(profile); !status.ok()) {
    merger_.Add({.comments = {"A part is left out: " + Message(status)}}).IgnoreError();
    return;
  }
  // One profile can be several times the limit.
  const size_t step = profile.samples.size() / (1 + HeldBytes(profile) / (limit_.bytes + 1)) + 1;
  if (step > profile.samples.size()) return AddPortion(profile, profile.samples, filter);
  // Downsampling keeps a culprit's moments only beside those of its wait, so they go in together.
  std::vector<Profile::Sample> portion;
  std::ranges::copy_if(profile.samples, std::back_inserter(portion), IsDated);
  for (const Profile::Sample& sample : profile.samples) {
    if (!IsDated(sample)) portion.push_back(sample);
    if (portion.size() >= step) AddPortion(profile, std::exchange(portion, {}), filter);
  }
  AddPortion(profile, portion, filter);
}

void BoundedSum::AddPortion(const Profile& profile, std::span<const Profile::Sample> samples,
                            const SampleFilter& filter) {
  merger_.AddSamples(profile, samples, filter);
  DownsampleAbove(2);
}

void BoundedSum::DownsampleAbove(size_t factor) {
  if (HeldBytes(merger_.partial_sum()) <= factor * limit_.bytes) return;
  merger_.Rewrite([&](Profile sum) { return Downsample(std::move(sum), limit_); });
  downsampled_ = true;
}

Profile BoundedSum::Build() && {
  Profile sum = std::move(merger_).Build();
  sum.omissions.downsampled |= downsampled_;
  return sum;
}

Profile BoundedSum::BuildWithinLimit() && {
  DownsampleAbove(1);
  return std::move(*this).Build();
}

}  // namespace everflame

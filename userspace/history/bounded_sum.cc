#include "userspace/history/bounded_sum.h"

#include <algorithm>

#include "userspace/base/status.h"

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
  std::span<const Profile::Sample> rest = profile.samples;
  do {
    const size_t count = std::min(step, rest.size());
    merger_.AddSamples(profile, rest.first(count), filter);
    rest = rest.subspan(count);
    DownsampleAbove(2);
  } while (!rest.empty());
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

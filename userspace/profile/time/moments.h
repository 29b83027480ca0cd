#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "userspace/base/clock.h"
#include "userspace/profile/profile.h"

// A wait whose weight is above its length also stands for others like it, which were not sampled or
// were thinned out.
namespace everflame {

using Moments = std::vector<Profile::Moment>;

constexpr size_t kMaxMoments = 1'000'000;  // Of a recording.

// Shorter waits are sampled. Of longer ones, each is seen.
constexpr int64_t kLongWaitNs = 20 * kMillisecond;

inline int64_t EndOf(const Profile::Moment& moment) {
  return SaturatingAdd(moment.start_unix_ns, moment.length_ns);
}

// A moment without a start is a tally: it says only that this much of its sample was spent in waits
// of about that length, which tells how rare a longer one is. One without a length either holds the
// waits that went along with another's. ProfileBuilder adds up like tallies.
inline bool IsTally(const Profile::Moment& moment) { return moment.start_unix_ns == 0; }
// Whether it has a moment that is no tally.
bool IsDated(const Profile::Sample& sample);
// Adds the weight of a wait or a tally to the tally of its length.
void AddTally(const Profile::Moment& wait, Moments& moments);

// Whether it says only that some time, for which no sample was seen, lay somewhere in that span.
inline bool IsSpread(const Profile::Moment& moment) {
  return !IsTally(moment) && moment.length_ns >= kLongWaitNs &&
         moment.weight < moment.length_ns / 10 * 9;
}

// Whether `later` is the next piece of a wait that a sweep has cut.
bool Continues(const Profile::Moment& earlier, const Profile::Moment& later);

size_t CountMoments(std::span<const Profile::Sample> samples);

// If the samples have more than `limit` moments beyond one each, lets some stand for their
// neighbours until half as many are left. Each sample's weights keep their sum, and a long wait
// only ever gives way to a slightly longer one.
void BoundMoments(std::span<Profile::Sample> samples, size_t limit = kMaxMoments);

void DropMoments(Profile& profile);

}  // namespace everflame

#include "userspace/profile/time/moments.h"

#include <algorithm>
#include <array>
#include <bit>
#include <random>

namespace everflame {
namespace {

void JoinPieces(Moments& moments) {
  std::ranges::sort(moments);
  size_t kept = 0;
  for (const Profile::Moment& moment : moments) {
    if (kept > 0 && Continues(moments[kept - 1], moment)) {
      Profile::Moment& wait = moments[kept - 1];
      wait.length_ns = SaturatingAdd(wait.length_ns, moment.length_ns);
      wait.weight = SaturatingAdd(wait.weight, moment.weight);
    } else {
      moments[kept++] = moment;
    }
  }
  moments.resize(kept);
}

// Leaves in each step of time one short moment, one spread one, and one long wait for each power of
// two. The short one is drawn by weight, so that the errors of a cut cancel out.
void Thin(Moments& moments, int64_t step_ns, std::minstd_rand& random) {
  std::array<Profile::Moment*, 64> by_class{};
  size_t kept = 0;
  for (const Profile::Moment moment : moments) {
    const bool is_long = moment.length_ns >= kLongWaitNs;
    const size_t length_class =
        is_long ? std::bit_width(static_cast<uint64_t>(moment.length_ns)) : 0;
    Profile::Moment*& like = by_class[IsSpread(moment) ? 1 : length_class];
    if (like == nullptr || like->start_unix_ns / step_ns != moment.start_unix_ns / step_ns) {
      like = &(moments[kept++] = moment);
      continue;
    }
    const int64_t weight = SaturatingAdd(like->weight, moment.weight);
    if (IsSpread(moment)) {
      like->length_ns = std::max(EndOf(*like), EndOf(moment)) - like->start_unix_ns;
    } else if (is_long
                   ? moment.length_ns > like->length_ns
                   : std::uniform_int_distribution<int64_t>(0, weight)(random) < moment.weight) {
      *like = moment;
    }
    like->weight = weight;
  }
  moments.resize(kept);
}

}  // namespace

bool IsDated(const Profile::Sample& sample) {
  return !std::ranges::all_of(sample.moments, IsTally);
}

void AddTally(const Profile::Moment& wait, Moments& moments) {
  const auto floor = static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(wait.length_ns)));
  const int64_t length_ns = floor + floor / 2;
  // Tallies come first, so that the search is short.
  for (auto each = moments.begin(); each != moments.end() && IsTally(*each); ++each) {
    if (each->length_ns != length_ns) continue;
    each->weight = SaturatingAdd(each->weight, wait.weight);
    return;
  }
  moments.insert(moments.begin(), {.length_ns = length_ns, .weight = wait.weight});
}

bool Continues(const Profile::Moment& earlier, const Profile::Moment& later) {
  constexpr int64_t kSlackNs = 1000;  // No thread runs as briefly between two waits.
  const auto is_measured = [](const Profile::Moment& moment) {
    return moment.length_ns > 0 &&
           std::abs(moment.weight - moment.length_ns) <= moment.length_ns / 10;
  };
  return is_measured(earlier) && is_measured(later) &&
         later.start_unix_ns >= earlier.start_unix_ns &&
         later.start_unix_ns >= EndOf(earlier) - kSlackNs &&
         later.start_unix_ns <= SaturatingAdd(EndOf(earlier), kSlackNs);
}

size_t CountMoments(std::span<const Profile::Sample> samples) {
  size_t count = 0;
  for (const Profile::Sample& sample : samples) count += sample.moments.size();
  return count;
}

void BoundMoments(std::span<Profile::Sample> samples, size_t limit) {
  if (CountMoments(samples) <= samples.size() + limit) return;
  for (Profile::Sample& sample : samples) JoinPieces(sample.moments);
  std::minstd_rand random;  // NOLINT(cert-msc32-c,cert-msc51-cpp): one input has one result.
  for (int64_t step_ns = kMillisecond;
       step_ns < INT64_MAX / 2 && CountMoments(samples) > samples.size() + limit / 2;
       step_ns *= 2) {
    for (Profile::Sample& sample : samples) Thin(sample.moments, step_ns, random);
  }
  for (Profile::Sample& sample : samples) sample.moments.shrink_to_fit();
}

void DropMoments(Profile& profile) {
  for (Profile::Sample& sample : profile.samples) sample.moments = Moments();
  profile.has_all_moments = false;
}

}  // namespace everflame

#include "userspace/render/web_moments.h"

#include <algorithm>
#include <cstdint>
#include <vector>

#include "userspace/profile/time/moments.h"
#include "userspace/render/web_packing.h"

namespace everflame {
namespace {

// Times become microseconds from `origin_unix_ns`, and weights shrink alike.
void PackSample(const Moments& moments, int64_t origin_unix_ns, std::string& table) {
  const auto offset_us = [&](int64_t unix_ns) {
    const auto since = static_cast<uint64_t>(std::max(unix_ns, origin_unix_ns));
    return (since - static_cast<uint64_t>(origin_unix_ns)) / 1000;
  };
  Pack(table, moments.size());
  uint64_t last_start = 0;
  uint64_t last_weight = 0;
  for (const Profile::Moment& moment : moments) {
    const uint64_t start = offset_us(moment.start_unix_ns);
    const uint64_t length = std::max(offset_us(EndOf(moment)), start) - start;
    const uint64_t weight = std::max<uint64_t>(
        moment.weight == moment.length_ns ? length : std::max<int64_t>(moment.weight, 0) / 1000, 1);
    const uint64_t code = weight == length ? 0 : weight == last_weight ? 1 : weight + 1;
    Pack(table, start - last_start, length, code);
    last_start = start;
    last_weight = weight;
  }
}

}  // namespace

bool HasTooManyMoments(const Profile& profile) {
  return profile.has_all_moments &&
         CountMoments(profile.samples) > profile.samples.size() + kMaxWebMoments;
}

std::string PackMoments(const Profile& profile, std::span<const Profile::Sample* const> samples) {
  if (!profile.has_all_moments || profile.duration_ns <= 0) return "";
  std::vector<Profile::Sample> copies(samples.size());
  for (size_t i = 0; i < samples.size(); ++i) copies[i].moments = samples[i]->moments;
  BoundMoments(copies, kMaxWebMoments);
  std::string table;
  for (Profile::Sample& sample : copies) {
    std::ranges::sort(sample.moments);
    PackSample(sample.moments, profile.start_unix_ns, table);
  }
  return table;
}

}  // namespace everflame

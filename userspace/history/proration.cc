#include "userspace/history/proration.h"

#include <algorithm>
#include <utility>

#include "userspace/profile/scale.h"
#include "userspace/profile/time/moments.h"

namespace everflame {

UnixRange Within(UnixRange range, const Block& block) {
  return {std::max(range.from_ns, block.start_unix_ns), std::min(range.to_ns, block.end_unix_ns)};
}

int64_t ShareOf(int64_t value, const Block& block, UnixRange part, size_t row) {
  constexpr uint32_t kGoldenFraction = 0x9e3779b9;  // Its multiples spread evenly.
  const int64_t rounding =
      Scale(block.length_ns(), static_cast<uint32_t>(row * kGoldenFraction), int64_t{1} << 32);
  const auto due_by = [&](int64_t unix_ns) {
    return Scale(value, unix_ns - block.start_unix_ns, block.length_ns(), rounding);
  };
  return due_by(part.to_ns) - due_by(part.from_ns);
}

void Prorate(Profile& profile, const Block& block, UnixRange part) {
  for (size_t row = 0; row < profile.samples.size(); ++row) {
    Profile::Values& values = profile.samples[row].values;
    for (size_t i = 0; i < values.size(); ++i) {
      if (!profile.types[i].is_level) values[i] = ShareOf(values[i], block, part, row);
    }
    for (const Profile::Moment& moment : std::exchange(profile.samples[row].moments, {})) {
      if (!IsTally(moment) && moment.start_unix_ns < part.to_ns && EndOf(moment) > part.from_ns) {
        profile.samples[row].moments.push_back(moment);
      } else {
        // The share of a long wait outside the part must not pass for many brief ones.
        AddTally({.length_ns = IsTally(moment) ? moment.length_ns : 0,
                  .weight = ShareOf(moment.weight, block, part, row)},
                 profile.samples[row].moments);
      }
    }
  }
  profile.start_unix_ns = part.from_ns;
  profile.duration_ns = ShareOf(profile.duration_ns, block, part);
}

}  // namespace everflame

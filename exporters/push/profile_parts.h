#pragma once

#include <array>
#include <span>

#include "exporters/push/protocol.h"

namespace everflame {

// A pprof file of one series and one sample type, within a store's limits.
struct ProfilePart {
  static constexpr size_t kMaxSamples = 16'000;
  static constexpr size_t kMaxFrames = 1'000;
  static constexpr size_t kMaxLabelValueBytes = 2'048;

  Profile Decode() const;

  std::string name;  // What stores call __name__.
  StoreLabels labels;
  std::array<uint8_t, 16> id{};  // A random UUID.
  std::string gzipped_pprof;
  size_t plain_bytes = 0;
  int halvings = 0;
};

// Writes the body of a request.
using PartsWriter = std::string (*)(std::span<const ProfilePart> parts);

// A Protocol::encode for a store of profiles. It takes a window apart by series and sample type,
// leaves out the labels that would multiply the series, and fills as few requests as it can.
std::function<Payloads(const Profile&, size_t)> ProfileEncoder(StoreLabels labels,
                                                               PartsWriter write);

}  // namespace everflame

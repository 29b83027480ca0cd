#pragma once

#include <array>
#include <span>

#include "exporters/push/protocol.h"
#include "exporters/push/store_series.h"

namespace everflame {

// A pprof file of one series and one sample type, within a store's limits.
struct ProfilePart {
  static constexpr size_t kMaxSamples = 16'000;
  static constexpr size_t kMaxFrames = 1'000;
  static constexpr size_t kMaxLabelValueBytes = 2'048;

  Profile Decode() const;
  std::string IdText() const;
  size_t HeldBytes() const;

  std::string name;  // What stores call __name__.
  StoreLabels labels;
  std::array<uint8_t, 16> id{};  // A random UUID.
  std::string gzipped_pprof;
  size_t plain_bytes = 0;
  size_t samples = 0;  // Not kept on disk.
  int halvings = 0;
};

// Takes a window apart as ForEachStoreSeries does, into parts of at most `max_bytes` before
// compression. Each gets those of `common` that it lacks.
std::vector<ProfilePart> PartsOfWindow(const Profile& window, const StoreLabels& common,
                                       size_t max_bytes, Dialect dialect);

// How a store of profiles takes parts.
struct PartsFormat {
  std::string (*write)(std::span<const ProfilePart> parts) = nullptr;  // A request's body.
  Dialect dialect = Dialect::kPyroscope;
  size_t max_parts = SIZE_MAX;  // In a request.
};

// Adds `encode`, which fills as few requests as it can, and `restore`.
Protocol WithProfileParts(Protocol protocol, StoreLabels labels, PartsFormat format);

}  // namespace everflame

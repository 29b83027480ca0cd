#pragma once

#include <cstddef>

// Limits on the profiles that are read, far above what real ones reach. A few bytes of input can
// stand for much memory or output, so the size of the file is not the only one.
namespace everflame {

constexpr size_t kMaxProfileBytes = size_t{512} << 20;  // Both before and after decompression.
constexpr size_t kMaxProfileRows = 8'000'000;  // Strings, functions, locations, samples: each.
constexpr size_t kMaxProfileTypes = 64;
constexpr size_t kMaxProfileComments = 4096;
constexpr size_t kMaxSampleLabels = 256;
constexpr size_t kMaxProfileMoments = 32'000'000;
constexpr size_t kMaxStackFrames = 1'000'000;
constexpr size_t kMaxProfileFrames = 200'000'000;      // In all distinct stacks together.
constexpr size_t kMaxSpeltOutBytes = size_t{4} << 30;  // The names of those frames.

}  // namespace everflame

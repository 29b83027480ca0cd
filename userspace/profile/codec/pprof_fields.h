#pragma once

#include <cstdint>

// The field numbers of pprof's profile.proto, a namespace for each message.
namespace everflame::pprof {

namespace profile {
enum {
  kSampleType = 1,
  kSample = 2,
  kMapping = 3,
  kLocation = 4,
  kFunction = 5,
  kStringTable = 6,
  kTimeNanos = 9,
  kDurationNanos = 10,
  kPeriodType = 11,
  kPeriod = 12,
  kComment = 13,
  kDefaultSampleType = 14,
  // Our own, which other readers skip. 1000 has the totals of a block of history.
  kHasAllMoments = 1001,
};
}
namespace value_type {
enum { kType = 1, kUnit };
}
namespace sample {
// kMoments is our own: three packed, zigzag-encoded numbers for each moment. They are its start
// less that of the one before, or of the profile; its length; and its weight less its length.
enum { kLocationId = 1, kValue, kLabel, kMoments = 1001 };
}  // namespace sample
namespace label {
enum { kKey = 1, kStr, kNum };
}
namespace mapping {
enum {
  kId = 1,
  kMemoryStart,
  kMemoryLimit,
  kFileOffset,
  kFilename,
  kBuildId,
  kHasFunctions,
  kHasFilenames,
  kHasLineNumbers,
  kHasInlineFrames,
};
}
namespace location {
enum { kId = 1, kMappingId, kAddress, kLine };
}
namespace line {
enum { kFunctionId = 1, kLine };
}
namespace function {
enum { kId = 1, kName, kSystemName, kFilename };
}

// `value - base`, zigzag-encoded, and back. Both wrap around.
inline uint64_t ToDifference(int64_t value, int64_t base) {
  const uint64_t difference = static_cast<uint64_t>(value) - static_cast<uint64_t>(base);
  return (difference << 1) ^ (0 - (difference >> 63));
}
inline int64_t FromDifference(uint64_t encoded, int64_t base) {
  return static_cast<int64_t>(static_cast<uint64_t>(base) + ((encoded >> 1) ^ (0 - (encoded & 1))));
}

}  // namespace everflame::pprof

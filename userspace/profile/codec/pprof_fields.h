#pragma once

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
};
}
namespace value_type {
enum { kType = 1, kUnit };
}
namespace sample {
enum { kLocationId = 1, kValue, kLabel };
}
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

}  // namespace everflame::pprof

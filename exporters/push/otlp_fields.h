#pragma once

// The field numbers of OTLP profiles, a namespace for each message, as of opentelemetry-proto
// 1.11.0. They have changed between releases under the same path.
namespace everflame::otlp {

namespace request {
enum { kResourceProfiles = 1, kDictionary };
}
namespace response {
enum { kPartialSuccess = 1 };
}
namespace partial_success {
enum { kRejectedProfiles = 1, kErrorMessage };
}
namespace dictionary {
enum { kMappings = 1, kLocations, kFunctions, kLinks, kStrings, kAttributes, kStacks };
}
namespace resource_profiles {
enum { kResource = 1, kScopeProfiles };
}
namespace resource {
enum { kAttributes = 1 };
}
namespace key_value {  // KeyValueAndUnit too, whose key is an index.
enum { kKey = 1, kValue };
}
namespace any_value {
enum { kString = 1 };
}
namespace scope_profiles {
enum { kScope = 1, kProfiles };
}
namespace scope {
enum { kName = 1 };
}
namespace profile {
enum { kSampleType = 1, kSamples, kTimeUnixNano, kDurationNano, kPeriodType, kPeriod, kProfileId };
}
namespace value_type {
enum { kType = 1, kUnit };
}
namespace sample {
enum { kStackIndex = 1, kAttributeIndices, kLinkIndex, kValues };
}
namespace stack {
enum { kLocationIndices = 1 };
}
namespace location {
enum { kMappingIndex = 1, kAddress, kLines };
}
namespace line {
enum { kFunctionIndex = 1, kLine };
}
namespace function {
enum { kName = 1, kSystemName, kFilename };
}
namespace mapping {
enum { kMemoryStart = 1, kMemoryLimit, kFileOffset, kFilename, kAttributeIndices };
}

// Traces, whose format is stable.
namespace trace_request {
enum { kResourceSpans = 1 };
}
namespace resource_spans {
enum { kResource = 1, kScopeSpans };
}
namespace scope_spans {
enum { kScope = 1, kSpans };
}
namespace span {
enum {
  kTraceId = 1,
  kSpanId,
  kParentSpanId = 4,
  kName,
  kKind,
  kStartTimeUnixNano,
  kEndTimeUnixNano
};
}
namespace span_kind {
enum { kInternal = 1 };
}

}  // namespace everflame::otlp

#pragma once

#include "tests/unit/profile/test_profiles.h"

namespace everflame {

// A window of a runtime that brings a level, `heap`, and labels of its own. The values of each
// sample are `cpu` and `heap`.
inline Profile HeapWindow(int64_t start_unix_ns, int64_t duration_ns,
                          const std::vector<TestSample>& samples) {
  using enum Profile::LabelType::Scope;
  Profile window = MakeProfile(samples, {{"cpu", "nanoseconds"}, {"heap", "bytes", true}});
  window.start_unix_ns = start_unix_ns;
  window.duration_ns = duration_ns;
  window.label_types = {{"span_id", kSample, Profile::LabelType::Cardinality::kHigh},
                        {"fiber", kThread}};
  return window;
}

}  // namespace everflame

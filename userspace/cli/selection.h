#pragma once

#include <vector>

#include "userspace/base/status.h"
#include "userspace/collector/session/session_options.h"
#include "userspace/profile/view/view.h"

// A selector that selects nothing is far more often a slip than a question, and its empty result
// would replace a good file or pass a gate.
namespace everflame {

// Fails, with the labels that there are, unless the selector matches a sample of one of these
// profiles, and names only their labels or Everflame's own.
absl::Status CheckSelector(const Selector& selector, const std::vector<const Profile*>& profiles);

// Refuses a label that no sample of such a session can have.
absl::Status CheckSampledLabels(const SessionOptions& session, const View& view);

}  // namespace everflame

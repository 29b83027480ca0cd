#pragma once

#include <absl/functional/function_ref.h>

#include "exporters/push/protocol.h"

namespace everflame {

// Calls `visit` with a profile for each series and sample type of a window. Labels that the
// schema lets name no series, such as `thread` and `pid`, are summed over. A level has no duration.
void ForEachStoreSeries(
    const Profile& window, size_t max_frames,
    absl::FunctionRef<void(std::string_view name, const StoreLabels&, const Profile&)> visit);

}  // namespace everflame

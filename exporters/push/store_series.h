#pragma once

#include <absl/functional/function_ref.h>

#include "exporters/push/protocol.h"

namespace everflame {

// Calls `visit` with a profile for each series and sample type of a window. `name` is a literal.
// Labels that would multiply a store's series, such as `thread` and `pid`, are summed over.
void ForEachStoreSeries(
    const Profile& window, size_t max_frames,
    absl::FunctionRef<void(std::string_view name, const StoreLabels&, const Profile&)> visit);

}  // namespace everflame

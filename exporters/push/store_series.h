#pragma once

#include <absl/functional/function_ref.h>

#include "exporters/push/protocol.h"

namespace everflame {

// Parca drops the labels of samples, so a type's own label, such as `state`, goes on its series.
// And a write without any period type breaks its list of types for good. Pyroscope takes both.
enum class Dialect : uint8_t { kPyroscope, kParca };

// Calls `visit` with a profile for each series, sample type and value of the type's own label: what
// a store keeps or refuses as a whole. Labels that the schema lets name no series, such as `thread`
// and `pid`, are summed over. A level has no duration.
void ForEachStoreSeries(
    const Profile& window, size_t max_frames, Dialect dialect,
    absl::FunctionRef<void(std::string_view name, const StoreLabels&, const Profile&)> visit);

}  // namespace everflame

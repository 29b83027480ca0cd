#pragma once

#include <absl/functional/function_ref.h>

#include "exporters/push/protocol.h"

namespace everflame {

// Where a sample type's own label goes, such as `state`. Parca drops the labels of samples.
enum class OwnLabel : uint8_t { kOnSamples, kOnSeries };

// Calls `visit` with a profile for each series, sample type and value of the type's own label: what
// a store keeps or refuses as a whole. Labels that the schema lets name no series, such as `thread`
// and `pid`, are summed over. A level has no duration.
void ForEachStoreSeries(
    const Profile& window, size_t max_frames, OwnLabel own_label,
    absl::FunctionRef<void(std::string_view name, const StoreLabels&, const Profile&)> visit);

}  // namespace everflame

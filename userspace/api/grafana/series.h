#pragma once

#include "userspace/api/grafana/querier.pb.h"
#include "userspace/base/status.h"
#include "userspace/profile/view/timeline.h"

namespace everflame {

void KeepLabels(Timeline::Labels& labels, const std::vector<std::string>& names);
void WriteLabels(const Timeline::Labels& labels,
                 google::protobuf::RepeatedPtrField<querier::LabelPair>& out);

// Adds up, step by step, the series that agree in the labels of `group_by`, and writes the largest
// first. Only a positive `limit` is one.
absl::Status WriteSeries(const Timeline& timeline, size_t column,
                         const std::vector<std::string>& group_by, int64_t limit,
                         querier::SelectSeriesResponse& response);

// Makes a note show in the legend of a response that has a series, and changes no sum. With
// `group_by` it is a first series without weight, and otherwise the label `incomplete`.
void AddNoteToLegend(const std::string& note, const std::vector<std::string>& group_by,
                     querier::SelectSeriesResponse& response);

}  // namespace everflame

#pragma once

#include <absl/functional/function_ref.h>

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "userspace/api/grafana/querier.pb.h"
#include "userspace/api/grafana/scope.h"
#include "userspace/api/profile_source.h"

namespace everflame {

// Answers one call of Pyroscope's query service, whose methods these are.
//
// Grafana shows no headers, so an answer that lacks a peer says so where people look: in the name
// of a flame graph's root, in a legend, or in the list of services. An empty one is an error.
class Querier {
 public:
  explicit Querier(ProfileSource& source) : source_(source) {}

  absl::Status ProfileTypes(const querier::ProfileTypesRequest& request,
                            querier::ProfileTypesResponse& response);
  absl::Status GetProfileStats(const querier::Unread& request,
                               querier::GetProfileStatsResponse& response);
  absl::Status LabelNames(const querier::LabelNamesRequest& request,
                          querier::NamesResponse& response);
  absl::Status LabelValues(const querier::LabelValuesRequest& request,
                           querier::NamesResponse& response);
  absl::Status Series(const querier::SeriesRequest& request, querier::SeriesResponse& response);
  absl::Status SelectSeries(const querier::SelectSeriesRequest& request,
                            querier::SelectSeriesResponse& response);
  absl::Status SelectMergeStacktraces(const querier::SelectMergeStacktracesRequest& request,
                                      querier::SelectMergeStacktracesResponse& response);
  absl::Status Diff(const querier::DiffRequest& request, querier::DiffResponse& response);
  // An uncompressed pprof message.
  absl::StatusOr<std::string> SelectMergeProfile(const querier::SelectMergeProfileRequest& request);

  const std::set<std::string>& missing_peers() const { return missing_peers_; }

 private:
  using LabelList = std::optional<std::vector<std::string>>;
  using Selectors = google::protobuf::RepeatedPtrField<std::string>;
  using LabelVisitor =
      absl::FunctionRef<void(const Timeline::Labels& of_type, const Timeline::Labels& own)>;

  // Without a step, the whole range is one.
  absl::StatusOr<TimelineResult> Totals(ProfileQuery query, LabelList labels, int64_t step_ns = 0);
  // Visits each label set that any of the matchers selects, once for each type that it has.
  absl::Status VisitLabels(const Selectors& matchers, int64_t start_unix_ms, int64_t end_unix_ms,
                           const LabelList& wanted, LabelVisitor visit);
  // What a request selects, as a profile of one type. Without data it may have none.
  template <typename Request>
  absl::StatusOr<Profile> Stacks(const Request& request);
  absl::StatusOr<Profile> StacksToDraw(const querier::SelectMergeStacktracesRequest& request);

  std::string MissingNote() const;
  std::string RootName() const;
  absl::Status RefuseEmptyIfPartial(bool is_empty) const;

  ProfileSource& source_;
  std::set<std::string> missing_peers_;
};

}  // namespace everflame

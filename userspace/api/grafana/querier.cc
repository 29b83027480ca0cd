#include "userspace/api/grafana/querier.h"

#include <algorithm>
#include <cmath>

#include "userspace/api/grafana/flame_graph.h"
#include "userspace/api/grafana/series.h"
#include "userspace/api/grafana/stacks.h"
#include "userspace/api/history_routes.h"
#include "userspace/base/clock.h"
#include "userspace/profile/codec/pprof.h"
#include "userspace/profile/names.h"
#include "userspace/profile/schema.h"

namespace everflame {
namespace {

constexpr int64_t kDefaultFlameNodes = 8192;
constexpr int64_t kMaxFlameNodes = 262'144;
constexpr int kMaxLabelSelectors = 8;
constexpr size_t kMaxListedSeries = 20'000;

size_t FlameNodesFor(const querier::SelectMergeStacktracesRequest& request) {
  if (request.max_nodes() == 0) return kDefaultFlameNodes;
  return request.max_nodes() < 0 ? kMaxFlameNodes : std::min(request.max_nodes(), kMaxFlameNodes);
}

void WriteFlameGraph(FlameLevels graph, const std::string& root, querier::FlameGraph& out) {
  graph.names[0] = root;
  out.mutable_names()->Add(graph.names.begin(), graph.names.end());
  for (const std::vector<int64_t>& level : graph.levels) {
    out.add_levels()->mutable_values()->Add(level.begin(), level.end());
  }
  out.set_total(graph.total);
  out.set_max_self(graph.max_self);
}

// To ignore a filter would be to answer another question.
absl::Status RefuseFilter(std::string_view field, size_t size) {
  if (size == 0) return absl::OkStatus();
  return absl::UnimplementedError(
      fmt::format("Everflame cannot filter by {}; leave it out", field));
}

absl::StatusOr<std::vector<std::string>> CallSiteOf(querier::StackTraceSelector selector) {
  std::vector<std::string> functions;
  for (const auto& location : selector.call_site()) functions.push_back(location.name());
  selector.clear_call_site();
  RETURN_IF_ERROR(
      RefuseFilter("any part of stack_trace_selector but call_site", selector.ByteSizeLong()));
  return functions;
}

}  // namespace

absl::Status Querier::ProfileTypes(const querier::ProfileTypesRequest& request,
                                   querier::ProfileTypesResponse& response) {
  ASSIGN_OR_RETURN(const QuerierScope scope,
                   QuerierScope::Parse("", request.start(), request.end()));
  ASSIGN_OR_RETURN(const TimelineResult totals, Totals(scope.query, std::vector<std::string>()));
  for (const Profile::ValueType& recorded : totals.timeline.types) {
    const schema::StoreType type = schema::StoreTypeOf(recorded);
    querier::ProfileType& out = *response.add_profile_types();
    out.set_id(type.GrafanaId());
    out.set_name(type.series);
    out.set_sample_type(type.type.name);
    out.set_sample_unit(type.type.unit);
    out.set_period_type(type.period_type.name);
    out.set_period_unit(type.period_type.unit);
  }
  return absl::OkStatus();
}

absl::Status Querier::GetProfileStats(const querier::Unread& /*request*/,
                                      querier::GetProfileStatsResponse& response) {
  ASSIGN_OR_RETURN(const QuerierScope scope, QuerierScope::Parse("", 0, 0));
  ASSIGN_OR_RETURN(const TimelineResult totals, Totals(scope.query, std::vector<std::string>()));
  response.set_data_ingested(totals.covered.to_ns != 0);
  response.set_oldest_profile_time(totals.covered.from_ns / kMillisecond);
  response.set_newest_profile_time(totals.covered.to_ns / kMillisecond);
  return absl::OkStatus();
}

absl::Status Querier::LabelNames(const querier::LabelNamesRequest& request,
                                 querier::NamesResponse& response) {
  std::set<std::string> found;
  const auto add = [&](const Timeline::Labels& of_type, const Timeline::Labels& own) {
    for (const auto* labels : {&of_type, &own}) {
      for (const auto& label : *labels) found.insert(label.first);
    }
  };
  RETURN_IF_ERROR(
      VisitLabels(request.matchers(), request.start(), request.end(), std::nullopt, add));
  response.mutable_names()->Add(found.begin(), found.end());
  return absl::OkStatus();
}

absl::Status Querier::LabelValues(const querier::LabelValuesRequest& request,
                                  querier::NamesResponse& response) {
  const std::string& name = request.name();
  if (name.empty()) return InvalidInput("give the name of a label");
  std::set<std::string> found;
  const auto add = [&](const Timeline::Labels& of_type, const Timeline::Labels& own) {
    for (const auto* labels : {&of_type, &own}) {
      if (const auto label = labels->find(name); label != labels->end())
        found.insert(label->second);
    }
  };
  RETURN_IF_ERROR(
      VisitLabels(request.matchers(), request.start(), request.end(), std::vector{name}, add));
  response.mutable_names()->Add(found.begin(), found.end());
  return absl::OkStatus();
}

absl::Status Querier::Series(const querier::SeriesRequest& request,
                             querier::SeriesResponse& response) {
  LabelList wanted;
  if (request.label_names_size() != 0) {
    wanted.emplace(request.label_names().begin(), request.label_names().end());
  }
  std::set<Timeline::Labels> found;
  const auto add = [&](Timeline::Labels labels, const Timeline::Labels& own) {
    labels.insert(own.begin(), own.end());
    if (wanted) KeepLabels(labels, *wanted);
    if (!labels.empty() && found.size() <= kMaxListedSeries) found.insert(std::move(labels));
  };
  const auto add_with_note = [&](const Timeline::Labels& of_type, const Timeline::Labels& own) {
    add(of_type, own);
    // Drilldown draws a panel for each service, and nothing else on that page can hold a note.
    if (!missing_peers_.empty()) add(of_type, {{std::string(names::kServiceName), MissingNote()}});
  };
  RETURN_IF_ERROR(
      VisitLabels(request.matchers(), request.start(), request.end(), wanted, add_with_note));
  if (found.size() > kMaxListedSeries) {
    return InvalidInput(
        "there are more than {} series; give fewer label_names or narrower matchers",
        kMaxListedSeries);
  }
  for (const Timeline::Labels& labels : found) {
    WriteLabels(labels, *response.add_labels_set()->mutable_labels());
  }
  return RefuseEmptyIfPartial(found.empty());
}

absl::Status Querier::SelectSeries(const querier::SelectSeriesRequest& request,
                                   querier::SelectSeriesResponse& response) {
  // The history's totals have no stacks.
  RETURN_IF_ERROR(
      RefuseFilter("stack_trace_selector", request.stack_trace_selector().ByteSizeLong()));
  ASSIGN_OR_RETURN(QuerierScope scope,
                   QuerierScope::Parse(request.label_selector(), request.start(), request.end()));
  if (request.aggregation() != querier::SelectSeriesRequest::TIME_SERIES_AGGREGATION_TYPE_SUM) {
    return absl::UnimplementedError("the only aggregation is the sum");
  }
  if (std::isnan(request.step()) || request.step() < 0.001 || request.step() > 366 * 86400) {
    return InvalidInput("step must be from 0.001 seconds to 366 days");
  }
  const int64_t step_ns = std::llround(request.step() * 1000) * kMillisecond;
  if (scope.query.range().length_ns() > __int128{step_ns} * ProfileSource::kMaxSteps) {
    return InvalidInput("the range has more than {} steps; lengthen the step",
                        ProfileSource::kMaxSteps);
  }
  if (!scope.Includes(request.profile_typeid())) return absl::OkStatus();
  // Grafana divides by the step, and would draw a drop where the range or the history ends.
  scope.query.whole_last_step = true;
  const std::vector<std::string> group_by(request.group_by().begin(), request.group_by().end());
  ASSIGN_OR_RETURN(const TimelineResult totals, Totals(scope.query, group_by, step_ns));
  ASSIGN_OR_RETURN(const auto column,
                   FindGrafanaId(request.profile_typeid(), totals.timeline.types));
  if (column) {
    RETURN_IF_ERROR(WriteSeries(totals.timeline, *column, group_by, request.limit(), response));
  }
  RETURN_IF_ERROR(RefuseEmptyIfPartial(response.series_size() == 0));
  if (!missing_peers_.empty()) AddNoteToLegend(MissingNote(), group_by, response);
  return absl::OkStatus();
}

absl::Status Querier::SelectMergeStacktraces(const querier::SelectMergeStacktracesRequest& request,
                                             querier::SelectMergeStacktracesResponse& response) {
  ASSIGN_OR_RETURN(const Profile profile, StacksToDraw(request));
  if (profile.samples.empty()) return absl::OkStatus();
  WriteFlameGraph(LayOutFlameGraph(profile, 0, FlameNodesFor(request)), RootName(),
                  *response.mutable_flamegraph());
  return absl::OkStatus();
}

absl::Status Querier::Diff(const querier::DiffRequest& request, querier::DiffResponse& response) {
  if (request.left().profile_typeid() != request.right().profile_typeid()) {
    return InvalidInput("give both sides the same profile type");
  }
  ASSIGN_OR_RETURN(const Profile left, StacksToDraw(request.left()));
  ASSIGN_OR_RETURN(const Profile right, StacksToDraw(request.right()));
  querier::FlameGraph& out = *response.mutable_flamegraph();
  WriteFlameGraph(
      LayOutFlameGraphDiff(SideBySide(left, right),
                           std::max(FlameNodesFor(request.left()), FlameNodesFor(request.right()))),
      RootName(), out);
  out.set_left_ticks(out.levels(0).values(1));
  out.set_right_ticks(out.levels(0).values(4));
  return absl::OkStatus();
}

absl::StatusOr<std::string> Querier::SelectMergeProfile(
    const querier::SelectMergeProfileRequest& request) {
  ASSIGN_OR_RETURN(Profile profile, Stacks(request));
  profile.omissions.missing_peers = missing_peers_;
  return EncodeUncompressedPprof(profile);
}

absl::StatusOr<TimelineResult> Querier::Totals(ProfileQuery query, LabelList labels,
                                               int64_t step_ns) {
  query.labels = std::move(labels);
  if (step_ns == 0) step_ns = query.to_unix_ns - query.from_unix_ns;
  ASSIGN_OR_RETURN(TimelineResult result, source_.Timeline(query, step_ns));
  missing_peers_.insert(result.missing_peers.begin(), result.missing_peers.end());
  return result;
}

absl::Status Querier::VisitLabels(const Selectors& matchers, int64_t start_unix_ms,
                                  int64_t end_unix_ms, const LabelList& wanted,
                                  LabelVisitor visit) {
  if (matchers.size() > kMaxLabelSelectors) {
    return InvalidInput("give at most {} matchers", kMaxLabelSelectors);
  }
  std::vector<std::string> selectors(matchers.begin(), matchers.end());
  if (selectors.empty()) selectors.emplace_back();
  for (const std::string& selector : selectors) {
    ASSIGN_OR_RETURN(const QuerierScope scope,
                     QuerierScope::Parse(selector, start_unix_ms, end_unix_ms));
    ASSIGN_OR_RETURN(const TimelineResult totals, Totals(scope.query, wanted));
    for (size_t column = 0; column < totals.timeline.types.size(); ++column) {
      const std::string id = GrafanaId(totals.timeline.types[column]);
      if (!scope.Includes(id)) continue;
      const Timeline::Labels of_type = LabelsOfGrafanaId(id);
      const auto has_value = [&](const auto& point) { return point.second[column] > 0; };
      for (const auto& [labels, points] : totals.timeline.series) {
        if (std::any_of(points.begin(), points.end(), has_value)) visit(of_type, labels);
      }
    }
  }
  return absl::OkStatus();
}

template <typename Request>
absl::StatusOr<Profile> Querier::Stacks(const Request& request) {
  RETURN_IF_ERROR(RefuseFilter("profile_id_selector", request.profile_id_selector_size()));
  RETURN_IF_ERROR(RefuseFilter("trace_id_selector", request.trace_id_selector_size()));
  ASSIGN_OR_RETURN(const auto call_site, CallSiteOf(request.stack_trace_selector()));
  ASSIGN_OR_RETURN(QuerierScope scope,
                   QuerierScope::Parse(request.label_selector(), request.start(), request.end()));
  if (!scope.Includes(request.profile_typeid())) return Profile();
  scope.query.labels.emplace();
  ASSIGN_OR_RETURN(const QueryResult result, source_.Merged(scope.query));
  missing_peers_.insert(result.missing_peers.begin(), result.missing_peers.end());
  ASSIGN_OR_RETURN(const auto column,
                   FindGrafanaId(request.profile_typeid(), result.profile.types));
  Profile selected = column ? SelectStacks(result.profile, *column, call_site) : Profile();
  RETURN_IF_ERROR(RefuseEmptyIfPartial(selected.samples.empty()));
  NoteSelection(scope.query.selector, selected);
  return selected;
}

absl::StatusOr<Profile> Querier::StacksToDraw(
    const querier::SelectMergeStacktracesRequest& request) {
  using Request = querier::SelectMergeStacktracesRequest;
  RETURN_IF_ERROR(RefuseFilter("span_selector", request.span_selector_size()));
  if (request.format() != Request::PROFILE_FORMAT_UNSPECIFIED &&
      request.format() != Request::PROFILE_FORMAT_FLAMEGRAPH) {
    return absl::UnimplementedError("the only format is the flame graph");
  }
  return Stacks(request);
}

// It must fit into a legend. The header has all names.
std::string Querier::MissingNote() const {
  const std::string first = ListPeers({*missing_peers_.begin()});
  if (missing_peers_.size() == 1) return fmt::format("[no answer from {}]", first);
  return fmt::format("[no answer from {} and {} more]", first, missing_peers_.size() - 1);
}

std::string Querier::RootName() const {
  return missing_peers_.empty() ? "total" : "total " + MissingNote();
}

absl::Status Querier::RefuseEmptyIfPartial(bool is_empty) const {
  if (!is_empty || missing_peers_.empty()) return absl::OkStatus();
  return absl::UnavailableError(fmt::format(
      "{} and the other agents have no such data; the agent's log says why", MissingNote()));
}

}  // namespace everflame

#include "userspace/api/grafana/routes.h"

#include <absl/strings/str_join.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "userspace/api/grafana/connect.h"
#include "userspace/api/grafana/flame_graph.h"
#include "userspace/api/grafana/querier.pb.h"
#include "userspace/api/grafana/scope.h"
#include "userspace/api/grafana/series.h"
#include "userspace/base/clock.h"
#include "userspace/profile/schema.h"

namespace everflame {
namespace {

constexpr int64_t kDefaultFlameNodes = 8192;
constexpr int64_t kMaxFlameNodes = 262'144;
constexpr int kMaxLabelSelectors = 8;

void WriteFlameGraph(const FlameLevels& graph, querier::FlameGraph& out) {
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

// One call. The methods are the service's.
class QuerierCall {
 public:
  QuerierCall(ProfileSource& source, const HttpRequest& http) : source_(source), http_(http) {}

  HttpResponse Dispatch(std::string_view method) {
    if (method == "ProfileTypes") return Serve(&QuerierCall::ProfileTypes);
    if (method == "LabelNames") return Serve(&QuerierCall::LabelNames);
    if (method == "LabelValues") return Serve(&QuerierCall::LabelValues);
    if (method == "SelectSeries") return Serve(&QuerierCall::SelectSeries);
    if (method == "SelectMergeStacktraces") return Serve(&QuerierCall::SelectMergeStacktraces);
    return ConnectError(absl::UnimplementedError(
        "Everflame answers ProfileTypes, LabelNames, LabelValues, SelectSeries and "
        "SelectMergeStacktraces"));
  }

 private:
  using LabelList = std::optional<std::vector<std::string>>;

  template <typename Request, typename Response>
  HttpResponse Serve(absl::Status (QuerierCall::*method)(const Request&, Response&)) {
    Request request;
    Response response;
    HttpResponse http =
        ServeConnect(http_, request, response, [&] { return (this->*method)(request, response); });
    if (!missing_peers_.empty()) {
      http.headers[kMissingPeersHeader] = absl::StrJoin(missing_peers_, ",");
    }
    return http;
  }

  absl::Status ProfileTypes(const querier::ProfileTypesRequest& request,
                            querier::ProfileTypesResponse& response) {
    ASSIGN_OR_RETURN(const QuerierScope scope,
                     QuerierScope::Parse("", request.start(), request.end()));
    ASSIGN_OR_RETURN(const Timeline timeline, Totals(scope.query, std::vector<std::string>()));
    for (const Profile::ValueType& recorded : timeline.types) {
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

  absl::Status LabelNames(const querier::LabelNamesRequest& request,
                          querier::NamesResponse& response) {
    std::set<std::string> found;
    RETURN_IF_ERROR(VisitLabels(request, std::nullopt, [&](const Timeline::Labels& labels) {
      for (const auto& label : labels) found.insert(label.first);
    }));
    response.mutable_names()->Add(found.begin(), found.end());
    return absl::OkStatus();
  }

  absl::Status LabelValues(const querier::LabelValuesRequest& request,
                           querier::NamesResponse& response) {
    const std::string& name = request.name();
    if (name.empty()) return InvalidInput("give the name of a label");
    std::set<std::string> found;
    RETURN_IF_ERROR(VisitLabels(request, std::vector{name}, [&](const Timeline::Labels& labels) {
      if (const auto label = labels.find(name); label != labels.end()) found.insert(label->second);
    }));
    response.mutable_names()->Add(found.begin(), found.end());
    return absl::OkStatus();
  }

  absl::Status SelectSeries(const querier::SelectSeriesRequest& request,
                            querier::SelectSeriesResponse& response) {
    ASSIGN_OR_RETURN(const QuerierScope scope, ScopeOfSelection(request));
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
    const std::vector<std::string> group_by(request.group_by().begin(), request.group_by().end());
    ASSIGN_OR_RETURN(Timeline timeline, Totals(scope.query, group_by, step_ns));
    ASSIGN_OR_RETURN(const auto column, FindGrafanaId(request.profile_typeid(), timeline.types));
    if (!column) return absl::OkStatus();
    // Grafana divides by the step, and would draw a drop where the range or the history ends.
    if (timeline.recorded.size() > 1) {
      timeline.ScaleToWholeSteps(step_ns, timeline.recorded.rbegin()->first);
    }
    return WriteSeries(timeline, *column, group_by, request.limit(), response);
  }

  absl::Status SelectMergeStacktraces(const querier::SelectMergeStacktracesRequest& request,
                                      querier::SelectMergeStacktracesResponse& response) {
    using Request = querier::SelectMergeStacktracesRequest;
    RETURN_IF_ERROR(RefuseFilter("profile_id_selector", request.profile_id_selector_size()));
    RETURN_IF_ERROR(RefuseFilter("trace_id_selector", request.trace_id_selector_size()));
    RETURN_IF_ERROR(RefuseFilter("span_selector", request.span_selector_size()));
    ASSIGN_OR_RETURN(QuerierScope scope, ScopeOfSelection(request));
    if (request.format() != Request::PROFILE_FORMAT_UNSPECIFIED &&
        request.format() != Request::PROFILE_FORMAT_FLAMEGRAPH) {
      return absl::UnimplementedError("the only format is the flame graph");
    }
    int64_t max_nodes = request.max_nodes() == 0 ? kDefaultFlameNodes : request.max_nodes();
    if (max_nodes < 0 || max_nodes > kMaxFlameNodes) max_nodes = kMaxFlameNodes;
    if (!scope.Includes(request.profile_typeid())) return absl::OkStatus();
    scope.query.labels.emplace();
    ASSIGN_OR_RETURN(const QueryResult result, source_.Merged(scope.query));
    missing_peers_.insert(result.missing_peers.begin(), result.missing_peers.end());
    ASSIGN_OR_RETURN(const auto column,
                     FindGrafanaId(request.profile_typeid(), result.profile.types));
    if (!column) return absl::OkStatus();
    const FlameLevels graph = LayOutFlameGraph(result.profile, *column, max_nodes);
    if (graph.total != 0) WriteFlameGraph(graph, *response.mutable_flamegraph());
    return absl::OkStatus();
  }

  // From the fields that the Select methods share.
  template <typename Request>
  static absl::StatusOr<QuerierScope> ScopeOfSelection(const Request& request) {
    RETURN_IF_ERROR(
        RefuseFilter("stack_trace_selector", request.stack_trace_selector().ByteSizeLong()));
    return QuerierScope::Parse(request.label_selector(), request.start(), request.end());
  }

  // Without a step, the whole range is one.
  absl::StatusOr<Timeline> Totals(ProfileQuery query, LabelList labels, int64_t step_ns = 0) {
    query.labels = std::move(labels);
    if (step_ns == 0) step_ns = query.to_unix_ns - query.from_unix_ns;
    ASSIGN_OR_RETURN(TimelineResult result, source_.Timeline(query, step_ns));
    missing_peers_.insert(result.missing_peers.begin(), result.missing_peers.end());
    return std::move(result.timeline);
  }

  // Visits the labels of the samples that any of the matchers selects, and those of their types.
  template <typename Request>
  absl::Status VisitLabels(const Request& request, const LabelList& wanted,
                           absl::FunctionRef<void(const Timeline::Labels&)> visit) {
    if (request.matchers_size() > kMaxLabelSelectors) {
      return InvalidInput("give at most {} matchers", kMaxLabelSelectors);
    }
    std::vector<std::string> selectors(request.matchers().begin(), request.matchers().end());
    if (selectors.empty()) selectors.emplace_back();
    for (const std::string& selector : selectors) {
      ASSIGN_OR_RETURN(const QuerierScope scope,
                       QuerierScope::Parse(selector, request.start(), request.end()));
      ASSIGN_OR_RETURN(const Timeline timeline, Totals(scope.query, wanted));
      for (size_t column = 0; column < timeline.types.size(); ++column) {
        const std::string id = GrafanaId(timeline.types[column]);
        if (!scope.Includes(id)) continue;
        const auto has_value = [&](const auto& point) { return point.second[column] > 0; };
        bool any = false;
        for (const auto& [labels, points] : timeline.series) {
          if (std::none_of(points.begin(), points.end(), has_value)) continue;
          visit(labels);
          any = true;
        }
        if (any) visit(LabelsOfGrafanaId(id));
      }
    }
    return absl::OkStatus();
  }

  ProfileSource& source_;
  const HttpRequest& http_;
  std::set<std::string> missing_peers_;
};

}  // namespace

HttpResponse CallQuerier(std::string_view method, const HttpRequest& request,
                         ProfileSource& source) {
  return QuerierCall(source, request).Dispatch(method);
}

void AddQuerierRoutes(HttpServer& server, ProfileSource& source) {
  server.Post(R"(/querier\.v1\.QuerierService/(\w{1,64}))", [&source](const HttpRequest& request) {
    return CallQuerier(request.matches[1], request, source);
  });
}

}  // namespace everflame

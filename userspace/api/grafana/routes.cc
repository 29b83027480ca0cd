#include "userspace/api/grafana/routes.h"

#include <absl/strings/str_join.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "userspace/api/grafana/connect.h"
#include "userspace/api/grafana/flame_graph.h"
#include "userspace/api/grafana/scope.h"
#include "userspace/base/clock.h"
#include "userspace/base/text.h"

namespace everflame {
namespace {

constexpr int64_t kDefaultFlameNodes = 8192;
constexpr int64_t kMaxFlameNodes = 262'144;
constexpr size_t kMaxLabelSelectors = 8;
constexpr size_t kMaxSeriesPoints = 250'000;

constexpr const char* kAggregations[] = {"TIME_SERIES_AGGREGATION_TYPE_SUM",
                                         "TIME_SERIES_AGGREGATION_TYPE_AVERAGE"};
constexpr const char* kProfileFormats[] = {"PROFILE_FORMAT_UNSPECIFIED",
                                           "PROFILE_FORMAT_FLAMEGRAPH", "PROFILE_FORMAT_TREE",
                                           "PROFILE_FORMAT_DOT"};

struct GroupedSeries {
  Timeline::Labels labels;
  std::map<int64_t, double> points;  // By Unix milliseconds.
  double total = 0;
};

size_t ColumnOf(const Timeline& timeline, const GrafanaType& type) {
  return std::find_if(timeline.types.begin(), timeline.types.end(),
                      [&](const auto& each) { return each.name == type.own_name; }) -
         timeline.types.begin();
}

// The largest first.
std::vector<GroupedSeries> GroupSeries(const Timeline& timeline, const GrafanaType& type,
                                       const std::vector<std::string>& group_by) {
  const size_t column = ColumnOf(timeline, type);
  std::map<Timeline::Labels, GroupedSeries> groups;
  for (const auto& [own_labels, points] : timeline.series) {
    Timeline::Labels labels = type.Labels();
    labels.insert(own_labels.begin(), own_labels.end());
    std::erase_if(labels, [&](const auto& label) {
      return std::find(group_by.begin(), group_by.end(), label.first) == group_by.end();
    });
    for (const auto& [unix_ns, values] : points) {
      if (column >= values.size() || values[column] <= 0) continue;
      GroupedSeries& group = groups[labels];
      group.points[unix_ns / kMillisecond] += static_cast<double>(values[column]);
      group.total += static_cast<double>(values[column]);
    }
  }
  std::vector<GroupedSeries> sorted;
  sorted.reserve(groups.size());
  for (auto& [labels, group] : groups) {
    group.labels = labels;
    sorted.push_back(std::move(group));
  }
  std::sort(sorted.begin(), sorted.end(), [](const auto& a, const auto& b) {
    return std::tie(b.total, a.labels) < std::tie(a.total, b.labels);
  });
  return sorted;
}

// One call. The methods are the service's, and their field numbers its wire format.
class QuerierCall {
 public:
  using Reply = absl::StatusOr<ConnectMessage>;

  QuerierCall(ProfileSource& source, ConnectCodec codec, std::string_view message,
              std::set<std::string>& missing_peers)
      : source_(source), codec_(codec), message_(message), missing_peers_(missing_peers) {}

  Reply Answer(std::string_view method) {
    if (method == "ProfileTypes") return ProfileTypes();
    if (method == "LabelNames") return LabelNames();
    if (method == "LabelValues") return LabelValues();
    if (method == "SelectSeries") return SelectSeries();
    if (method == "SelectMergeStacktraces") return SelectMergeStacktraces();
    return absl::UnimplementedError(
        "Everflame answers ProfileTypes, LabelNames, LabelValues, SelectSeries and "
        "SelectMergeStacktraces");
  }

 private:
  using LabelList = std::optional<std::vector<std::string>>;

  Reply ProfileTypes() {
    RETURN_IF_ERROR(Read({{{1, "start"}, &start_}, {{2, "end"}, &end_}}));
    ASSIGN_OR_RETURN(const QuerierScope scope, QuerierScope::Parse("", start_, end_));
    ASSIGN_OR_RETURN(const Timeline timeline, Totals(scope.query, std::vector<std::string>()));
    std::vector<ConnectMessage> types;
    for (const GrafanaType* type : GrafanaTypesAmong(timeline.types)) {
      auto parts = type->Labels();
      types.emplace_back(codec_)
          .Text({1, "ID"}, type->id)
          .Text({2, "name"}, parts["__name__"])
          .Text({4, "sample_type"}, parts["__type__"])
          .Text({5, "sample_unit"}, parts["__unit__"])
          .Text({6, "period_type"}, parts["__period_type__"])
          .Text({7, "period_unit"}, parts["__period_unit__"]);
    }
    return ConnectMessage(codec_).Messages({1, "profile_types"}, types);
  }

  Reply LabelNames() {
    std::vector<std::string> selectors;
    RETURN_IF_ERROR(
        Read({{{1, "matchers"}, &selectors}, {{2, "start"}, &start_}, {{3, "end"}, &end_}}));
    std::set<std::string> found;
    RETURN_IF_ERROR(VisitLabels(selectors, std::nullopt, [&](const Timeline::Labels& labels) {
      for (const auto& label : labels) found.insert(label.first);
    }));
    return Names(found);
  }

  Reply LabelValues() {
    std::string name;
    std::vector<std::string> selectors;
    RETURN_IF_ERROR(Read({{{1, "name"}, &name},
                          {{2, "matchers"}, &selectors},
                          {{3, "start"}, &start_},
                          {{4, "end"}, &end_}}));
    if (name.empty()) return InvalidInput("give the name of a label");
    std::set<std::string> found;
    RETURN_IF_ERROR(VisitLabels(selectors, std::vector{name}, [&](const Timeline::Labels& labels) {
      if (const auto label = labels.find(name); label != labels.end()) found.insert(label->second);
    }));
    return Names(found);
  }

  Reply SelectSeries() {
    std::vector<std::string> group_by;
    double step_seconds = 0;
    int64_t aggregation = 0;
    int64_t limit = 0;
    RETURN_IF_ERROR(
        ReadSelection({{{5, "group_by"}, &group_by},
                       {{6, "step"}, &step_seconds},
                       {{7, "aggregation"}, ConnectInput::Enum{&aggregation, kAggregations}},
                       {{8, "stack_trace_selector"}, ConnectInput::Refused{}},
                       {{9, "limit"}, &limit}}));
    if (aggregation != 0) return absl::UnimplementedError("the only aggregation is the sum");
    if (std::isnan(step_seconds) || step_seconds < 0.001 || step_seconds > 366 * 86400) {
      return InvalidInput("step must be from 0.001 seconds to 366 days");
    }
    const int64_t step_ns = std::llround(step_seconds * 1000) * kMillisecond;
    const ProfileQuery& query = scope_.query;
    if (query.to_unix_ns - query.from_unix_ns > __int128{step_ns} * ProfileSource::kMaxSteps) {
      return InvalidInput("the range has more than {} steps; lengthen the step",
                          ProfileSource::kMaxSteps);
    }
    if (!scope_.Includes(*type_)) return ConnectMessage(codec_);
    ASSIGN_OR_RETURN(Timeline timeline, Totals(query, group_by, step_ns));
    // Grafana divides by the step, and would draw a drop where the range or the history ends.
    if (timeline.recorded.size() > 1) {
      timeline.ScaleToWholeSteps(step_ns, timeline.recorded.rbegin()->first);
    }
    std::vector<GroupedSeries> series = GroupSeries(timeline, *type_, group_by);
    if (limit > 0 && limit < std::ssize(series)) series.resize(limit);
    return WriteSeries(series);
  }

  Reply SelectMergeStacktraces() {
    int64_t max_nodes = 0;
    int64_t format = 0;
    RETURN_IF_ERROR(ReadSelection({{{5, "max_nodes"}, &max_nodes},
                                   {{6, "format"}, ConnectInput::Enum{&format, kProfileFormats}},
                                   {{7, "stack_trace_selector"}, ConnectInput::Refused{}},
                                   {{8, "profile_id_selector"}, ConnectInput::Refused{}},
                                   {{10, "trace_id_selector"}, ConnectInput::Refused{}},
                                   {{11, "span_selector"}, ConnectInput::Refused{}}}));
    if (format != 0 && format != 1) {
      return absl::UnimplementedError("the only format is the flame graph");
    }
    if (max_nodes == 0) max_nodes = kDefaultFlameNodes;
    if (max_nodes < 0 || max_nodes > kMaxFlameNodes) max_nodes = kMaxFlameNodes;
    if (!scope_.Includes(*type_)) return ConnectMessage(codec_);
    scope_.query.labels.emplace();
    ASSIGN_OR_RETURN(const QueryResult result, source_.Merged(scope_.query));
    missing_peers_.insert(result.missing_peers.begin(), result.missing_peers.end());
    const std::optional<size_t> column = result.profile.FindType(type_->own_name);
    if (!column) return ConnectMessage(codec_);
    return WriteFlameGraph(LayOutFlameGraph(result.profile, *column, max_nodes));
  }

  absl::Status Read(const std::vector<ConnectInput>& inputs) {
    return ReadConnectMessage(codec_, message_, inputs);
  }

  // Reads `inputs`, and the four fields that every Select method starts with.
  absl::Status ReadSelection(std::vector<ConnectInput> inputs) {
    std::string type_id;
    std::string selector;
    inputs.insert(inputs.end(), {{{1, "profile_typeID"}, &type_id},
                                 {{2, "label_selector"}, &selector},
                                 {{3, "start"}, &start_},
                                 {{4, "end"}, &end_}});
    RETURN_IF_ERROR(Read(inputs));
    ASSIGN_OR_RETURN(type_, GrafanaType::Find(type_id));
    ASSIGN_OR_RETURN(scope_, QuerierScope::Parse(selector, start_, end_));
    return absl::OkStatus();
  }

  // Without a step, the whole range is one.
  absl::StatusOr<Timeline> Totals(ProfileQuery query, LabelList labels, int64_t step_ns = 0) {
    query.labels = std::move(labels);
    if (step_ns == 0) step_ns = query.to_unix_ns - query.from_unix_ns;
    ASSIGN_OR_RETURN(TimelineResult result, source_.Timeline(query, step_ns));
    missing_peers_.insert(result.missing_peers.begin(), result.missing_peers.end());
    return std::move(result.timeline);
  }

  // Visits the labels of the samples that any of the selectors matches, and those of their types.
  absl::Status VisitLabels(std::vector<std::string> selectors, const LabelList& wanted,
                           absl::FunctionRef<void(const Timeline::Labels&)> visit) {
    if (selectors.size() > kMaxLabelSelectors) {
      return InvalidInput("give at most {} matchers", kMaxLabelSelectors);
    }
    if (selectors.empty()) selectors.emplace_back();
    for (const std::string& selector : selectors) {
      ASSIGN_OR_RETURN(const QuerierScope scope, QuerierScope::Parse(selector, start_, end_));
      ASSIGN_OR_RETURN(const Timeline timeline, Totals(scope.query, wanted));
      for (const GrafanaType* type : GrafanaTypesAmong(timeline.types)) {
        if (!scope.Includes(*type)) continue;
        const size_t column = ColumnOf(timeline, *type);
        const auto has_value = [&](const auto& point) { return point.second[column] > 0; };
        bool any = false;
        for (const auto& [labels, points] : timeline.series) {
          if (std::none_of(points.begin(), points.end(), has_value)) continue;
          visit(labels);
          any = true;
        }
        if (any) visit(type->Labels());
      }
    }
    return absl::OkStatus();
  }

  Reply Names(const std::set<std::string>& found) const {
    return ConnectMessage(codec_).Texts({1, "names"}, std::vector(found.begin(), found.end()));
  }

  Reply WriteSeries(const std::vector<GroupedSeries>& all) const {
    std::vector<ConnectMessage> messages;
    size_t all_points = 0;
    for (const GroupedSeries& series : all) {
      all_points += series.points.size();
      if (all_points > kMaxSeriesPoints) {
        return InvalidInput("the answer has more than {} points; set a limit on the series",
                            kMaxSeriesPoints);
      }
      std::vector<ConnectMessage> labels;
      for (const auto& [name, value] : series.labels) {
        labels.emplace_back(codec_).Text({1, "name"}, name).Text({2, "value"}, value);
      }
      std::vector<ConnectMessage> points;
      for (const auto& [unix_ms, value] : series.points) {
        points.emplace_back(codec_).Real({1, "value"}, value).Integer({2, "timestamp"}, unix_ms);
      }
      messages.emplace_back(codec_).Messages({1, "labels"}, labels).Messages({2, "points"}, points);
    }
    return ConnectMessage(codec_).Messages({1, "series"}, messages);
  }

  Reply WriteFlameGraph(const FlameLevels& graph) const {
    if (graph.total == 0) return ConnectMessage(codec_);  // What Grafana shows as "No data".
    std::vector<ConnectMessage> levels;
    for (const auto& level : graph.levels)
      levels.emplace_back(codec_).Integers({1, "values"}, level);
    return ConnectMessage(codec_).Message({1, "flamegraph"},
                                          ConnectMessage(codec_)
                                              .Texts({1, "names"}, graph.names)
                                              .Messages({2, "levels"}, levels)
                                              .Integer({3, "total"}, graph.total)
                                              .Integer({4, "max_self"}, graph.max_self));
  }

  ProfileSource& source_;
  const ConnectCodec codec_;
  const std::string_view message_;
  std::set<std::string>& missing_peers_;
  int64_t start_ = 0;
  int64_t end_ = 0;
  const GrafanaType* type_ = nullptr;
  QuerierScope scope_;
};

}  // namespace

HttpResponse CallQuerier(std::string_view method, const HttpRequest& request,
                         ProfileSource& source) {
  std::set<std::string> missing_peers;
  HttpResponse response = ServeConnect(request, [&](ConnectCodec codec, std::string_view message) {
    return QuerierCall(source, codec, message, missing_peers).Answer(method);
  });
  if (!missing_peers.empty())
    response.headers[kMissingPeersHeader] = absl::StrJoin(missing_peers, ",");
  return response;
}

void AddQuerierRoutes(HttpServer& server, ProfileSource& source) {
  server.Post(R"(/querier\.v1\.QuerierService/(\w{1,64}))", [&source](const HttpRequest& request) {
    return CallQuerier(request.matches[1], request, source);
  });
}

}  // namespace everflame

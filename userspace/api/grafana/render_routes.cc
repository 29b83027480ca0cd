#include "userspace/api/grafana/render_routes.h"

#include "userspace/api/parameters.h"
#include "userspace/base/clock.h"
#include "userspace/base/json_writer.h"
#include "userspace/base/text.h"

namespace everflame {
namespace {

absl::StatusOr<int64_t> NumberParameter(const HttpRequest& request, const std::string& name) {
  const std::optional<int64_t> number = ParseInteger<int64_t>(request.Parameter(name, "0"));
  if (!number) return InvalidInput("{} must be a whole number; times are Unix milliseconds", name);
  return *number;
}

absl::StatusOr<querier::SelectMergeStacktracesRequest> SelectionInUrl(const HttpRequest& request,
                                                                      const std::string& query,
                                                                      const std::string& from,
                                                                      const std::string& until) {
  querier::SelectMergeStacktracesRequest selection;
  const std::string text = request.Parameter(query);
  selection.set_profile_typeid(std::string(Trim(std::string_view(text).substr(0, text.find('{')))));
  if (selection.profile_typeid().empty()) {
    return InvalidInput("{} must be a profile type's id, and then a selector in braces", query);
  }
  selection.set_label_selector(text);
  ASSIGN_OR_RETURN(const int64_t start_unix_ms, NumberParameter(request, from));
  ASSIGN_OR_RETURN(const int64_t end_unix_ms, NumberParameter(request, until));
  ASSIGN_OR_RETURN(const int64_t max_nodes, NumberParameter(request, "max-nodes"));
  selection.set_start(start_unix_ms);
  selection.set_end(end_unix_ms);
  selection.set_max_nodes(max_nodes);
  return selection;
}

// Readers of this format know time only as samples at a rate, and counts as objects.
void WriteFlameMetadata(std::string_view type_id, bool is_diff, JsonWriter& json) {
  Timeline::Labels parts = LabelsOfGrafanaId(type_id);
  const std::string& unit = parts["__unit__"];
  const bool is_time = unit == "nanoseconds";
  json.Object("metadata").Member("format", is_diff ? "double" : "single");
  json.Member("name", parts["__type__"]).Member("sampleRate", is_time ? kSecond : 100);
  json.Member("units", is_time ? "samples" : unit == "bytes" ? "bytes" : "objects").End();
}

std::string FlameGraphJson(const querier::FlameGraph& graph, std::string_view type_id,
                           bool is_diff) {
  JsonWriter json;
  json.Object().Member("version", 1).Object("flamebearer").Member("names", graph.names());
  json.Array("levels");
  for (const querier::Level& level : graph.levels()) json.Value(level.values());
  json.End().Member("numTicks", graph.total()).Member("maxSelf", graph.max_self()).End();
  WriteFlameMetadata(type_id, is_diff, json);
  if (is_diff)
    json.Member("leftTicks", graph.left_ticks()).Member("rightTicks", graph.right_ticks());
  return json.End().Take();
}

}  // namespace

absl::StatusOr<std::string> RenderFlameGraphJson(const HttpRequest& request, Querier& service) {
  RETURN_IF_ERROR(RefuseParametersBeyond(request, "query from until max-nodes format"));
  if (request.Parameter("format", "json") != "json") {
    return absl::UnimplementedError("the only format is json");
  }
  ASSIGN_OR_RETURN(const auto selection, SelectionInUrl(request, "query", "from", "until"));
  querier::SelectMergeStacktracesResponse response;
  RETURN_IF_ERROR(service.SelectMergeStacktraces(selection, response));
  return FlameGraphJson(response.flamegraph(), selection.profile_typeid(), /*is_diff=*/false);
}

absl::StatusOr<std::string> RenderFlameGraphDiffJson(const HttpRequest& request, Querier& service) {
  RETURN_IF_ERROR(RefuseParametersBeyond(
      request, "leftQuery leftFrom leftUntil rightQuery rightFrom rightUntil max-nodes"));
  querier::DiffRequest sides;
  ASSIGN_OR_RETURN(*sides.mutable_left(),
                   SelectionInUrl(request, "leftQuery", "leftFrom", "leftUntil"));
  ASSIGN_OR_RETURN(*sides.mutable_right(),
                   SelectionInUrl(request, "rightQuery", "rightFrom", "rightUntil"));
  querier::DiffResponse response;
  RETURN_IF_ERROR(service.Diff(sides, response));
  return FlameGraphJson(response.flamegraph(), sides.left().profile_typeid(), /*is_diff=*/true);
}

}  // namespace everflame

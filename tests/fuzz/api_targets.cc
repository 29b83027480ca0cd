// What clients ask of the agent, and what its peers answer.
#include <algorithm>
#include <nlohmann/json.hpp>

#include "tests/fuzz/target.h"
#include "userspace/api/capture_json.h"
#include "userspace/api/grafana/querier.pb.h"
#include "userspace/api/grafana/routes.h"
#include "userspace/api/grafana/scope.h"
#include "userspace/api/history_routes.h"
#include "userspace/api/target_lists.h"
#include "userspace/api/timeline_json.h"
#include "userspace/base/json_writer.h"
#include "userspace/base/text.h"
#include "userspace/fleet/fan_out_sum.h"
#include "userspace/profile/builder.h"
#include "userspace/profile/codec/gzip.h"
#include "userspace/profile/codec/pprof.h"
#include "userspace/profile/codec/proto_wire.h"

namespace everflame::fuzz {
namespace {

Profile OneSampleProfile() {
  ProfileBuilder builder({{"cpu", "nanoseconds"}});
  const Profile::Stack stack = {builder.AddNamedLocation("work"), builder.AddNamedLocation("main")};
  const int64_t values[] = {kSecond};
  builder.AddSample(builder.AddStack(stack),
                    builder.AddLabels({{builder.AddString("mode"), builder.AddString("a")}}),
                    values);
  return std::move(builder).Build();
}

// Peers are sent the range as text, and must understand the same.
void CheckQueryRange(const ProfileQuery& query) {
  const absl::StatusOr<TimeRange> again =
      ParseTimeRange(FormatTime(query.from_unix_ns), FormatTime(query.to_unix_ns), 0);
  REQUIRE(again.ok() && again->from_unix_ns == query.from_unix_ns &&
          again->to_unix_ns == query.to_unix_ns);
}

// The parameters of a query, one to a line.
bool RunQuery(std::string_view input) {
  HttpRequest request;
  for (const char* name : {"from", "to", "labels", "local", "selector"}) {
    request.query[name] = TakeUntil(input, '\n');
  }
  const absl::StatusOr<ProfileQuery> query = ParseProfileQuery(request);
  if (!IsAccepted(query.status())) return false;
  CheckQueryRange(*query);

  // Grafana's selectors are taken apart and spelt anew.
  const absl::StatusOr<QuerierScope> scope = QuerierScope::Parse(query->selector_text, 1, 2);
  if (!IsAccepted(scope.status()) || !scope->type_matchers.empty()) return false;
  REQUIRE(std::ranges::equal(scope->query.selector.matchers(), query->selector.matchers(),
                             [](const Selector::Matcher& a, const Selector::Matcher& b) {
                               return a.label == b.label && a.value == b.value &&
                                      a.negated == b.negated && !a.pattern == !b.pattern;
                             }));
  return true;
}

Inputs QuerySeeds() {
  return {"now-1h30m\nnow\npid, thread\ntrue\n{a=\"\\x01\\\"\", \"b/c\"!~`\\d+`}",
          "1772323200.25\n2026-03-01T03:12:00.5 01:00\nnone\n\na!='\\u00e9'"};
}

class CheckingSource final : public ProfileSource {
 public:
  absl::StatusOr<QueryResult> Merged(const ProfileQuery& query) override {
    Check(query);
    return QueryResult{.profile = OneSampleProfile()};
  }

  absl::StatusOr<TimelineResult> Timeline(const ProfileQuery& query, int64_t step_ns) override {
    Check(query);
    REQUIRE(step_ns > 0 && (query.to_unix_ns - query.from_unix_ns - 1) / step_ns < kMaxSteps);
    TimelineResult result{.timeline = {.types = {{"cpu", "nanoseconds"}}}};
    for (const char* mode : {"a", "b"}) {
      result.timeline.series[{{"mode", mode}}][query.from_unix_ns + step_ns] = {kSecond};
    }
    return result;
  }

  bool was_asked() const { return was_asked_; }

 private:
  void Check(const ProfileQuery& query) {
    CheckQueryRange(query);
    was_asked_ = true;
  }

  bool was_asked_ = false;
};

// The method's name on a line, then the message: JSON if it begins with a brace.
bool RunQuerier(std::string_view input) {
  const std::string_view method = TakeUntil(input, '\n');
  const char* type = input.starts_with('{') ? "application/json" : "application/proto";
  CheckingSource source;
  const HttpResponse response = CallQuerier(
      method, {.headers = {{"content-type", type}}, .body = std::string(input)}, source);
  REQUIRE(response.status == 200 || response.status == 400 || response.status == 501);
  if (response.content_type == "application/json") {
    REQUIRE(nlohmann::json::accept(response.body));
  } else {
    bool malformed = false;
    ProtoReader reader(response.body, malformed);
    for (ProtoField field; reader.Next(field);) Touch(field.bytes);
    REQUIRE(!malformed);
  }
  return response.status == 200 && source.was_asked() && response.body.size() > 2;
}

Inputs QuerierSeeds() {
  const std::string type = "process_cpu:cpu:nanoseconds:cpu:nanoseconds";
  const auto selecting = [&](auto request) {
    request.set_profile_typeid(type);
    request.set_label_selector(R"({mode=~"a|b"})");
    request.set_start(1'772'323'200'000);
    request.set_end(1'772'323'260'000);
    return request;
  };
  auto series = selecting(querier::SelectSeriesRequest());
  series.add_group_by("mode");
  series.set_step(15);
  series.set_limit(1);
  auto select = selecting(querier::SelectMergeStacktracesRequest());
  select.set_max_nodes(2);
  const std::string json =
      R"({"profileTypeID":")" + type + R"(","start":"1772323200000","end":1.77232326e12,)";
  return {
      "SelectSeries\n" + series.SerializeAsString(),
      "SelectMergeStacktraces\n" + select.SerializeAsString(),
      "SelectSeries\n" + json +
          R"("group_by":["mode"],"step":0.5,"aggregation":"TIME_SERIES_AGGREGATION_TYPE_SUM"})",
      "SelectMergeStacktraces\n" + json + R"("maxNodes":"-1","format":1,"spanSelector":[]})",
      "LabelNames\n{\"matchers\":[\"" + type + "{mode='a'}\"]}",
      "LabelValues\n{\"name\":\"mode\",\"matchers\":[\"{__name__!='memory'}\"]}",
      "Series\n{\"labelNames\":[\"mode\",\"__name__\"]}",
      "Diff\n{\"left\":" + json + R"("maxNodes":3},"right":)" + json + R"("format":1}})",
      "SelectMergeProfile\n" + json + R"("stackTraceSelector":{"call_site":[{"name":"main"}]}})",
      "ProfileTypes\n"};
}

bool RunCapture(std::string_view input) {
  const absl::StatusOr<CaptureRequest> request = ParseCaptureRequest(input);
  if (!request.ok()) return false;
  REQUIRE(nlohmann::json::accept(CaptureStatusJson({.request = *request})));
  JsonWriter json;
  json.Object().Member("selector", request->selector).Member("frequency", request->frequency_hz);
  json.Member("events", request->events);
  const absl::StatusOr<CaptureRequest> again = ParseCaptureRequest(json.End().Take());
  REQUIRE(again.ok() && again->selector == request->selector &&
          again->frequency_hz == request->frequency_hz && again->events == request->events);
  return true;
}

Inputs CaptureSeeds() {
  return {R"({"selector":"{a=\"\u00e9\"}","duration":"1m30s","events":["cpu","alloc"]})",
          R"({"duration":2.5e1,"frequency":499,"max_depth":-1,"events":"a, b","local_only":true})"};
}

bool RunPeerTimeline(std::string_view input) {
  absl::StatusOr<TimelineResult> read = TimelineFromJson(input);
  if (!IsAccepted(read.status())) return false;
  const absl::StatusOr<TimelineResult> again = TimelineFromJson(TimelineToJson(*read));
  REQUIRE(again.ok() && TimelineToJson(*again) == TimelineToJson(*read));
  REQUIRE(again->timeline.types == read->timeline.types &&
          again->timeline.series == read->timeline.series);
  read->timeline.Add(again->timeline);
  read->timeline.ScaleToWholeSteps(10 * kSecond);
  REQUIRE(nlohmann::json::accept(TargetsToJson(*read)));
  REQUIRE(nlohmann::json::accept(ThreadsToJson(*read)));
  return !read->timeline.series.empty();
}

Inputs PeerTimelineSeeds() {
  return {R"({"from":"2026-03-01T00:00:00Z","to":null,"missing_peers":["a"],
"types":[{"name":"cpu","unit":"nanoseconds"},{"name":"offcpu","unit":"nanoseconds"}],
"recorded":[[1772323210000000000,5000000000,1],[7,0,2]],
"series":[{"labels":{"pid":"1","tid":"2","state":"lock","pod":"<"},
"points":[[1772323210000000000,9223372036854775807,-5],[7,1,0]]}]})"};
}

// Whatever a peer sends, each sample of the sum says where it is from.
bool RunPeerProfile(std::string_view input) {
  const ClientResponse response{.headers = {{"x-everflame-missing-peers", std::string(input)}},
                                .body = Gzip(input)};
  std::vector<std::string> missing;
  AddMissedByPeer(response, missing);
  for (const std::string& name : missing) REQUIRE(ToPrintable(name) == name);

  AgentSum sum(/*separable=*/true, {});
  REQUIRE(sum.AddOwn(OneSampleProfile(), {.node = "a"}).ok());
  const bool added = IsAccepted(
      sum.AddReply({.name = "b", .identity = {.node = "a"}, .shares_node = true}, response));
  const Profile profile = std::move(sum).Build();
  for (const Profile::Sample& sample : profile.samples) {
    REQUIRE(!profile.LabelValue(sample, "node").empty());
  }
  return added && profile.samples.size() > 1;
}

}  // namespace

std::vector<Target> ApiTargets() {
  return {{"queries", 1500, RunQuery, QuerySeeds},
          {"querier", 700, RunQuerier, QuerierSeeds},
          {"captures", 1000, RunCapture, CaptureSeeds},
          {"peer_timeline", 500, RunPeerTimeline, PeerTimelineSeeds},
          {"peer_profile", 500, RunPeerProfile,
           [] { return Inputs{EncodeUncompressedPprof(OneSampleProfile())}; }}};
}

}  // namespace everflame::fuzz

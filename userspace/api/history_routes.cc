#include "userspace/api/history_routes.h"

#include <algorithm>
#include <mutex>

#include "userspace/api/neighbours.h"
#include "userspace/api/outside_culprits.h"
#include "userspace/api/parameters.h"
#include "userspace/api/profile_response.h"
#include "userspace/api/report_response.h"
#include "userspace/api/target_lists.h"
#include "userspace/api/time_range.h"
#include "userspace/api/timeline_json.h"
#include "userspace/base/clock.h"
#include "userspace/base/text.h"
#include "userspace/base/units.h"
#include "userspace/profile/view/view.h"

namespace everflame {
namespace {

absl::StatusOr<QueryResult> ReadProfile(const ProfileQuery& query, ProfileSource& source) {
  ASSIGN_OR_RETURN(QueryResult result, source.Merged(query));
  for (const std::string& peer : result.missing_peers) {
    result.profile.omissions.missing_peers.insert(ToPrintable(peer));
  }
  return result;
}

void NoteGaps(const ProfileQuery& query, QueryResult& result) {
  std::vector<std::string>& comments = result.profile.comments;
  if (result.covered.to_ns == 0) {
    comments.push_back(fmt::format("Nothing was recorded {}.", query.range().Text()));
  } else if (result.RecordedNs() < result.covered.length_ns() / 10 * 9) {
    comments.push_back(fmt::format("Only {:.0f} s of the {:.0f} s {} were recorded.",
                                   ToSeconds(result.RecordedNs()),
                                   ToSeconds(result.covered.length_ns()), result.covered.Text()));
  }
}

// A thread is analysed over its whole time, so only the report applies the rest of the selector.
absl::StatusOr<QueryResult> QueryWholeProcesses(ProfileQuery query, ProfileSource& source) {
  query.selector = query.selector.OfProcesses();
  query.selector_text = query.selector.ToString();
  query.labels.reset();
  ASSIGN_OR_RETURN(QueryResult result, ReadProfile(query, source));
  NoteSelection(query.selector, result.profile);  // By a label that only the profile declares.
  NoteGaps(query, result);
  return result;
}

absl::StatusOr<HttpResponse> HandleProfile(const HttpRequest& request, ProfileSource& source,
                                           std::mutex& rendering) {
  RETURN_IF_ERROR(
      RefuseUnknownParameters(request, "type by site callees_of callers_of format labels"));
  ASSIGN_OR_RETURN(ProfileQuery query, ParseProfileQuery(request));
  ASSIGN_OR_RETURN(const Format format, FormatOfName(request.Parameter("format", "pprof")));
  RETURN_IF_ERROR(CheckFormat(format, {}));  // History has no moments.
  ASSIGN_OR_RETURN(View view, ViewParameters(request));
  if (query.labels) query.labels->insert(query.labels->end(), view.by.begin(), view.by.end());

  std::function<Report()> report;
  if (format == Format::kHtml) {
    ASSIGN_OR_RETURN(const QueryResult whole, QueryWholeProcesses(query, source));
    const Selector within = query.selector.WithinProcesses();
    const std::lock_guard lock(rendering);
    // A narrower query is worth a second reading only if it can get more detail.
    if (!query.labels && (within.empty() || !whole.profile.omissions.downsampled)) {
      view.selector = within;
      ASSIGN_OR_RETURN(HttpResponse page, ViewResponse(whole.profile, view, format));
      return WithCoverage(std::move(page), whole);
    }
    report = [made = MakeReport(whole.profile, within)] { return made; };
  }
  ASSIGN_OR_RETURN(QueryResult result, ReadProfile(query, source));
  const std::lock_guard lock(rendering);  // Grouping and rendering each take another copy.
  ASSIGN_OR_RETURN(result.profile.default_type, ChooseType(result.profile, view.type));
  if (view.ChangesStacks()) {
    ASSIGN_OR_RETURN(result.profile, ApplyView(result.profile, view));
  }
  if (format != Format::kWeb) NoteSelection(query.selector, result.profile);
  return WithCoverage(ProfileResponse(result.profile, format, "Everflame", report), result);
}

absl::StatusOr<HttpResponse> HandleReport(const HttpRequest& request, ProfileSource& source,
                                          std::mutex& rendering) {
  RETURN_IF_ERROR(RefuseUnknownParameters(request, "format"));
  ASSIGN_OR_RETURN(const ProfileQuery query, ParseProfileQuery(request));
  ASSIGN_OR_RETURN(const ReportFormat format, ParseReportFormat(request));
  ASSIGN_OR_RETURN(const QueryResult result, QueryWholeProcesses(query, source));
  std::unique_lock lock(rendering);
  Report report = MakeReport(result.profile, query.selector.WithinProcesses());
  lock.unlock();
  AddOutsideCulprits(query, result.profile, source, rendering, report);
  AddNeighbours(query, source, rendering, report);
  return WithCoverage(ReportResponse(report, format), result);
}

absl::StatusOr<HttpResponse> HandleTimeline(const HttpRequest& request, ProfileSource& source) {
  constexpr int64_t kDefaultSteps = 100;
  RETURN_IF_ERROR(RefuseUnknownParameters(request, "step labels per_second"));
  ASSIGN_OR_RETURN(ProfileQuery query, ParseProfileQuery(request));
  ASSIGN_OR_RETURN(query.whole_steps, FlagParameter(request, "per_second"));
  query.wants_stalls = true;
  int64_t step_ns =
      ((query.to_unix_ns - query.from_unix_ns - 1) / kDefaultSteps / kSecond + 1) * kSecond;
  if (const std::string step = request.Parameter("step"); !step.empty()) {
    ASSIGN_OR_RETURN(step_ns, ParseDuration(step));
  }
  ASSIGN_OR_RETURN(const TimelineResult result, source.Timeline(query, step_ns));
  const std::optional<int64_t> rate_step_ns =
      query.whole_steps ? std::optional(step_ns) : std::nullopt;
  return WithCoverage(JsonResponse(TimelineToJson(result, rate_step_ns)), result);
}

absl::StatusOr<HttpResponse> HandleList(const HttpRequest& request, ProfileSource& source,
                                        std::string (*to_json)(const TimelineResult&)) {
  RETURN_IF_ERROR(RefuseUnknownParameters(request, ""));
  ASSIGN_OR_RETURN(const ProfileQuery query, ParseProfileQuery(request));
  ASSIGN_OR_RETURN(const TimelineResult result,
                   source.Timeline(query, query.to_unix_ns - query.from_unix_ns));
  return WithCoverage(JsonResponse(to_json(result)), result);
}

}  // namespace

absl::StatusOr<std::vector<std::string>> LabelListParameter(const HttpRequest& request,
                                                            const std::string& name) {
  constexpr size_t kMaxLabels = 32;
  const std::string text = request.Parameter(name);
  std::vector<std::string> labels;
  for (const std::string_view label : Split(text, ',')) labels.emplace_back(Trim(label));
  if (labels.size() > kMaxLabels)
    return InvalidInput("{} takes at most {} labels", name, kMaxLabels);
  return labels;
}

absl::StatusOr<bool> FlagParameter(const HttpRequest& request, const std::string& name) {
  const std::string text = request.Parameter(name, "false");
  if (text == "true" || text == "1") return true;
  if (text == "false" || text == "0") return false;
  return InvalidInput("{} must be true or false", name);
}

absl::Status RefuseUnknownParameters(const HttpRequest& request, std::string_view own) {
  return RefuseParametersBeyond(request, fmt::format("from to selector local {}", own));
}

std::string ListPeers(const std::vector<std::string>& peers, std::string_view separator) {
  return ToPrintable(fmt::format("{}", fmt::join(peers, separator)));
}

absl::StatusOr<ProfileQuery> ParseProfileQuery(const HttpRequest& request) {
  ASSIGN_OR_RETURN(const TimeRange range,
                   ParseTimeRange(request.Parameter("from"), request.Parameter("to"), UnixNs()));
  ProfileQuery query{range.from_unix_ns, range.to_unix_ns, request.Parameter("selector")};
  ASSIGN_OR_RETURN(query.selector, Selector::Parse(query.selector_text));
  ASSIGN_OR_RETURN(query.local_only, FlagParameter(request, "local"));
  if (const std::string labels = request.Parameter("labels"); labels == "none") {
    query.labels.emplace();
  } else if (!labels.empty()) {
    ASSIGN_OR_RETURN(query.labels, LabelListParameter(request, "labels"));
  }
  return query;
}

void AddHistoryRoutes(HttpServer& server, ProfileSource& source) {
  const auto add = [&](const std::string& name, const auto& handler) {
    server.Get("/api/v1/" + name,
               [handler](const HttpRequest& request) { return OrJsonError(handler(request)); });
  };
  using Request = const HttpRequest&;
  const auto rendering = std::make_shared<std::mutex>();
  add("profile",
      [&source, rendering](Request request) { return HandleProfile(request, source, *rendering); });
  add("report",
      [&source, rendering](Request request) { return HandleReport(request, source, *rendering); });
  add("timeline", [&source](Request request) { return HandleTimeline(request, source); });
  add("targets", [&source](Request request) { return HandleList(request, source, TargetsToJson); });
  add("threads", [&source](Request request) { return HandleList(request, source, ThreadsToJson); });
}

}  // namespace everflame

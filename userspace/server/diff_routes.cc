#include "userspace/server/diff_routes.h"

#include <fmt/format.h>

#include <mutex>

#include "userspace/base/text.h"
#include "userspace/render/diff_text.h"
#include "userspace/render/format.h"
#include "userspace/render/html.h"
#include "userspace/render/web_profile.h"
#include "userspace/server/history_routes.h"
#include "userspace/server/time_range.h"

namespace everflame {
namespace {

// By default BEFORE has the same selector and length as AFTER, and ends where that begins.
absl::StatusOr<ProfileQuery> ParseBeforeQuery(const HttpRequest& request,
                                              const ProfileQuery& after) {
  const int64_t length_ns = after.to_unix_ns - after.from_unix_ns;
  const std::string from = request.Parameter("before_from");
  const std::string to =
      request.Parameter("before_to", from.empty() ? FormatTime(after.from_unix_ns) : "now");
  HttpRequest renamed{.query = {{"from", from}, {"to", to}, {"local", request.Parameter("local")}}};
  renamed.query["selector"] = request.Parameter("before_selector", after.selector_text);
  absl::StatusOr<ProfileQuery> query = ParseProfileQuery(renamed);
  if (!query.ok()) {
    return InvalidInput("before_from, before_to or before_selector: {}", Message(query.status()));
  }
  if (from.empty()) query->from_unix_ns = std::max<int64_t>(0, query->to_unix_ns - length_ns);
  return query;
}

absl::StatusOr<QueryResult> FetchDiffSide(ProfileSource& source, ProfileQuery query,
                                          const View& view) {
  query.labels = view.by;  // The fewer the labels, the more room for stacks.
  ASSIGN_OR_RETURN(QueryResult result, source.Merged(query));
  if (result.covered_to_unix_ns != 0) return result;
  return absl::NotFoundError(fmt::format("nothing was recorded from {} to {}; choose another range",
                                         FormatTime(query.from_unix_ns),
                                         FormatTime(query.to_unix_ns)));
}

HttpResponse RenderDiffResponse(const Diff& diff, std::string_view format) {
  constexpr std::string_view kTitle = "Everflame";
  if (format == "text") return {.body = RenderDiffText(diff)};
  const std::string json = RenderDiffJson(diff);
  if (format == "json") return JsonResponse(json);
  if (format == "web") {
    return JsonResponse(
        fmt::format(R"({{"diff":{},"profile":{}}})", json, EncodeWebProfile(diff.pair, kTitle)));
  }
  return {.body = RenderDiffHtml(diff.pair, json, kTitle),
          .content_type = std::string(ContentType(Format::kHtml))};
}

absl::StatusOr<HttpResponse> AnswerDiff(const HttpRequest& request, ProfileSource& source,
                                        std::mutex& comparing) {
  RETURN_IF_ERROR(RefuseUnknownParameters(
      request, "before_from before_to before_selector type by per_second format"));
  const std::string format = request.Parameter("format", "json");
  if (format != "json" && format != "text" && format != "html" && format != "web") {
    return InvalidInput("format must be json, text, html or web");
  }
  const std::string per_second = request.Parameter("per_second", "false");
  DiffOptions options{.view = {.type = request.Parameter("type")},
                      .per_second = per_second == "true" || per_second == "1"};
  if (!options.per_second && per_second != "false" && per_second != "0") {
    return InvalidInput("per_second must be true or false");
  }
  ASSIGN_OR_RETURN(options.view.by, LabelListParameter(request, "by"));
  ASSIGN_OR_RETURN(const ProfileQuery after_query, ParseProfileQuery(request));
  ASSIGN_OR_RETURN(const ProfileQuery before_query, ParseBeforeQuery(request, after_query));

  const std::lock_guard lock(comparing);  // Each holds two answers and their pair in memory.
  ASSIGN_OR_RETURN(const QueryResult before, FetchDiffSide(source, before_query, options.view));
  ASSIGN_OR_RETURN(QueryResult after, FetchDiffSide(source, after_query, options.view));
  ASSIGN_OR_RETURN(Diff diff, CompareProfiles(before.profile, after.profile, options));
  std::vector<std::string>& missing = after.missing_peers;
  for (const std::string& peer : before.missing_peers) {
    if (std::ranges::count(missing, peer) == 0) missing.push_back(peer);
  }
  if (!missing.empty()) {
    diff.notes.push_back(fmt::format("These peers did not reply: {}", fmt::join(missing, ", ")));
  }
  return WithCoverage(RenderDiffResponse(diff, format), after);
}

}  // namespace

void AddDiffRoutes(HttpServer& server, ProfileSource& source) {
  server.Get("/api/v1/diff",
             [&source, comparing = std::make_shared<std::mutex>()](const HttpRequest& request) {
               absl::StatusOr<HttpResponse> response = AnswerDiff(request, source, *comparing);
               return response.ok() ? *std::move(response) : JsonError(response.status());
             });
}

}  // namespace everflame

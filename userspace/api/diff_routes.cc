#include "userspace/api/diff_routes.h"

#include <fmt/format.h>

#include <mutex>

#include "userspace/api/history_routes.h"
#include "userspace/api/time_range.h"
#include "userspace/base/json_writer.h"
#include "userspace/base/text.h"
#include "userspace/profile/codec/comments.h"
#include "userspace/profile/names.h"
#include "userspace/render/diff_text.h"
#include "userspace/render/format.h"
#include "userspace/render/html.h"
#include "userspace/render/web_profile.h"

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
  query.labels->emplace_back(names::kNode);
  ASSIGN_OR_RETURN(QueryResult result, source.Merged(query));
  if (result.covered.to_ns != 0) return result;
  return absl::NotFoundError(
      fmt::format("nothing was recorded {}; choose another range", query.range().Text()));
}

int64_t SharedNs(UnixRange first, UnixRange second) {
  return std::min(first.to_ns, second.to_ns) - std::max(first.from_ns, second.from_ns);
}

// Makes the range end no later than where AFTER's first window or roll-up begins.
void MoveBefore(int64_t unix_ns, ProfileQuery& query, std::vector<std::string>& notes) {
  const int64_t shift_ns = std::clamp<int64_t>(query.to_unix_ns - unix_ns, 0, query.from_unix_ns);
  query.from_unix_ns -= shift_ns;
  query.to_unix_ns -= shift_ns;
  if (shift_ns > query.range().length_ns() / 2) {
    notes.push_back(
        fmt::format("BEFORE is {}, because the time after that is kept in one sum with AFTER.",
                    query.range().Text()));
  }
}

// Ranges that lie apart can still get the same window or roll-up, in which nothing ever differs.
absl::Status CheckSampledApart(const QueryResult& before, const QueryResult& after,
                               std::vector<std::string>& notes) {
  const int64_t shared_ns = SharedNs(before.sampled, after.sampled);
  const int64_t shorter_ns = std::min(before.sampled.length_ns(), after.sampled.length_ns());
  if (shared_ns <= shorter_ns / 10) return absl::OkStatus();
  const std::string shared = UnixRange{std::max(before.sampled.from_ns, after.sampled.from_ns),
                                       std::min(before.sampled.to_ns, after.sampled.to_ns)}
                                 .Text();
  if (shared_ns > shorter_ns / 2) {
    return InvalidInput(
        "the time {} is kept as one sum, which both ranges would get; choose ranges that are "
        "longer "
        "or further apart",
        shared);
  }
  notes.push_back(
      fmt::format("The time {} is kept as one sum, and each side has a share of it.", shared));
  return absl::OkStatus();
}

// An agent that replied only once has recorded nothing of the other side.
void ListAgentsOf(const Profile& other, Profile& profile) {
  for (const auto& [agent, ns] : other.recorded_ns) profile.recorded_ns.try_emplace(agent, 0);
}

std::string Describe(const ProfileQuery& query) {
  return fmt::format("{} {}", query.selector.empty() ? "everything" : query.selector.ToString(),
                     query.range().Text());
}

HttpResponse RenderDiffResponse(const Diff& diff, std::string_view format) {
  constexpr std::string_view kTitle = "Everflame";
  if (format == "text") return {.body = RenderDiffText(diff)};
  const std::string json = RenderDiffJson(diff);
  if (format == "json") return JsonResponse(json);
  if (format == "web") {
    JsonWriter both;
    both.Object().Key("diff").Raw(json).Key("profile").Raw(EncodeWebProfile(diff.pair, kTitle));
    return JsonResponse(both.End().Take());
  }
  return {.body = RenderDiffHtml(diff.pair, json, kTitle),
          .content_type = std::string(ContentType(Format::kHtml))};
}

absl::StatusOr<HttpResponse> HandleDiff(const HttpRequest& request, ProfileSource& source,
                                        std::mutex& comparing) {
  RETURN_IF_ERROR(RefuseUnknownParameters(
      request, "before_from before_to before_selector type by per_second format"));
  const std::string format = request.Parameter("format", "json");
  if (format != "json" && format != "text" && format != "html" && format != "web") {
    return InvalidInput("format must be json, text, html or web");
  }
  DiffOptions options{.view = {.type = request.Parameter("type")}};
  ASSIGN_OR_RETURN(options.per_second, FlagParameter(request, "per_second"));
  ASSIGN_OR_RETURN(options.view.by, LabelListParameter(request, "by"));
  ASSIGN_OR_RETURN(const ProfileQuery after_query, ParseProfileQuery(request));
  ASSIGN_OR_RETURN(ProfileQuery before_query, ParseBeforeQuery(request, after_query));

  const std::lock_guard lock(comparing);  // Each holds two responses and their pair in memory.
  ASSIGN_OR_RETURN(QueryResult after, FetchDiffSide(source, after_query, options.view));
  const bool compares_times = before_query.selector_text == after_query.selector_text &&
                              SharedNs(before_query.range(), after_query.range()) <= 0;
  const bool is_default =
      request.Parameter("before_from").empty() && request.Parameter("before_to").empty();
  std::vector<std::string> notes;
  if (is_default) MoveBefore(after.sampled.from_ns, before_query, notes);
  ASSIGN_OR_RETURN(QueryResult before, FetchDiffSide(source, before_query, options.view));
  if (compares_times && !is_default) RETURN_IF_ERROR(CheckSampledApart(before, after, notes));
  std::vector<std::string>& missing = after.missing_peers;
  for (const std::string& peer : before.missing_peers) {
    if (std::ranges::count(missing, peer) == 0) missing.push_back(peer);
  }
  if (before.profile.samples.empty() && after.profile.samples.empty() && missing.empty()) {
    return absl::NotFoundError(
        "the selector matches no sample on either side; check its labels and values");
  }
  ListAgentsOf(before.profile, after.profile);
  ListAgentsOf(after.profile, before.profile);
  options.asked_ns = {before_query.range().length_ns(), after_query.range().length_ns()};
  ASSIGN_OR_RETURN(Diff diff, CompareProfiles(before.profile, after.profile, options));
  diff.notes.insert(diff.notes.begin(), notes.begin(), notes.end());
  // A file must say what it compares.
  if (format == "text" || format == "html") {
    diff.notes.push_back(
        fmt::format("Compared {} with {}.", Describe(before_query), Describe(after_query)));
  }
  if (!missing.empty()) {
    diff.notes.push_back(DescribeOmissions({.missing_peers = {missing.begin(), missing.end()}})[0]);
  }
  return WithCoverage(RenderDiffResponse(diff, format), after);
}

}  // namespace

void AddDiffRoutes(HttpServer& server, ProfileSource& source) {
  server.Get("/api/v1/diff",
             [&source, comparing = std::make_shared<std::mutex>()](const HttpRequest& request) {
               return OrJsonError(HandleDiff(request, source, *comparing));
             });
}

}  // namespace everflame

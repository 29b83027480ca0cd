#include "userspace/agent/pprof_routes.h"

#include <algorithm>

#include "userspace/api/parameters.h"
#include "userspace/api/profile_response.h"
#include "userspace/base/clock.h"
#include "userspace/base/text.h"
#include "userspace/base/units.h"
#include "userspace/profile/schema.h"
#include "userspace/profile/time/moments.h"
#include "userspace/profile/view/view.h"

namespace everflame {
namespace {

constexpr int64_t kLongestPullNs = 600 * kSecond;

HttpResponse PprofError(const absl::Status& status) {
  return ErrorFor("/debug/pprof", HttpStatusOf(status), Message(status));
}

absl::StatusOr<HttpResponse> Pull(const HttpRequest& request, std::string_view type,
                                  LiveProfiles& live,
                                  const std::function<uint64_t()>& request_cut) {
  // Scrapers that were set up for Go's routes may send `debug` and `gc`.
  RETURN_IF_ERROR(RefuseParametersBeyond(request, "seconds selector format debug gc"));
  if (request.Parameter("debug", "0") != "0") {
    return InvalidInput("debug can only be 0; format=folded gives text");
  }
  // It would subtract each profile from the next, as if they were totals since the start.
  if (request.Header("User-Agent").starts_with("Alloy/") && request.path.ends_with("/allocs") &&
      !request.query.contains("seconds")) {
    return InvalidInput("let Alloy discover its targets at /api/v1/scrape/targets?scraper=alloy");
  }
  ASSIGN_OR_RETURN(const int64_t duration_ns, ParseDuration(request.Parameter("seconds", "10")));
  if (duration_ns <= 0 || duration_ns > kLongestPullNs) {
    return InvalidInput("seconds must be above 0 and at most {}", kLongestPullNs / kSecond);
  }
  ASSIGN_OR_RETURN(const Selector selector, Selector::Parse(request.Parameter("selector")));
  ASSIGN_OR_RETURN(const Format format, FormatOfName(request.Parameter("format", "pprof")));
  RETURN_IF_ERROR(CheckFormat(format, {}));  // Windows have no moments.
  // A page's findings are made from the whole time of its threads.
  const Selector collected = format == Format::kHtml ? selector.OfProcesses() : selector;
  ASSIGN_OR_RETURN(Profile profile,
                   live.Collect(duration_ns, collected, request_cut, request.client_gone));
  profile.default_type = profile.FindType(type).value_or(0);
  if (format == Format::kHtml) NoteSelection(collected, profile);
  if (format == Format::kPprof) DropMoments(profile);  // A scraper would store them.
  return ViewResponse(profile, {.selector = selector}, format);
}

}  // namespace

void AddPprofRoutes(HttpServer& server, LiveProfiles& live, const std::vector<std::string>& types,
                    const std::function<uint64_t()>& request_cut) {
  std::string index;
  for (const schema::SampleType& type : schema::Types()) {
    if (type.pprof_route.empty()) continue;
    const std::string path = fmt::format("/debug/pprof/{}", type.pprof_route);
    const bool recorded = std::ranges::count(types, type.name) != 0;
    if (recorded) index += fmt::format("{}?seconds=10&selector=&format=pprof\n", path);
    server.Get(path, [&live, &type, recorded, request_cut](const HttpRequest& request) {
      if (!recorded) {
        return PprofError(absl::NotFoundError(fmt::format(
            "this agent does not record {}; start it with -e {}", type.name, type.events)));
      }
      absl::StatusOr<HttpResponse> response = Pull(request, type.name, live, request_cut);
      return response.ok() ? *std::move(response) : PprofError(response.status());
    });
  }
  server.Get("/debug/pprof/?", [index](const HttpRequest&) { return HttpResponse{.body = index}; });
}

}  // namespace everflame

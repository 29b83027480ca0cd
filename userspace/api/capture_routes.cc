#include "userspace/api/capture_routes.h"

#include "userspace/api/capture_json.h"
#include "userspace/api/history_routes.h"
#include "userspace/api/parameters.h"
#include "userspace/api/profile_response.h"
#include "userspace/api/report_response.h"
#include "userspace/base/text.h"
#include "userspace/profile/time/cut.h"
#include "userspace/profile/view/view.h"

namespace everflame {
namespace {

using CaptureResponse = absl::StatusOr<HttpResponse>;
using CaptureHandler = CaptureResponse (*)(CaptureService&, const HttpRequest&);

std::string PartOfParameter(const HttpRequest& request) {
  return ToPrintable(request.Parameter("part_of").substr(0, 255));
}

CaptureResponse PostCapture(CaptureService& service, const HttpRequest& request) {
  ASSIGN_OR_RETURN(CaptureRequest capture, ParseCaptureRequest(request.body));
  capture.part_of = PartOfParameter(request);
  ASSIGN_OR_RETURN(const CaptureStatus status, service.Start(capture));
  HttpResponse response = JsonResponse(CaptureStatusJson(status), 202);
  response.headers["Location"] = "/api/v1/captures/" + status.id;
  return response;
}

CaptureResponse GetCaptures(CaptureService& service, const HttpRequest& /*request*/) {
  return JsonResponse(CaptureListJson(service.List()));
}

CaptureResponse GetCapture(CaptureService& service, const HttpRequest& request) {
  ASSIGN_OR_RETURN(const CaptureStatus status, service.Status(request.matches.at(1)));
  return JsonResponse(CaptureStatusJson(status));
}

// Gives `respond` the whole processes of a finished capture, and the view with the conditions of
// both the capture and the request.
CaptureResponse RespondFromResult(
    CaptureService& service, const HttpRequest& request, View view,
    absl::FunctionRef<CaptureResponse(const Profile&, const View&)> respond) {
  ASSIGN_OR_RETURN(view.selector, Selector::Parse(request.Parameter("selector")));
  ASSIGN_OR_RETURN(const Cut cut,
                   Cut::Parse(request.Parameter("from"), request.Parameter("to"), ""));
  ASSIGN_OR_RETURN(const CaptureStatus status, service.Status(request.matches.at(1)));
  ASSIGN_OR_RETURN(const Selector captured, Selector::Parse(status.request.selector));
  view.selector.Add(captured.WithinProcesses());
  const absl::StatusOr<CaptureResult> result = service.Result(request.matches.at(1));
  if (absl::IsFailedPrecondition(result.status())) return JsonError(409, Message(result.status()));
  RETURN_IF_ERROR(result.status());
  std::optional<Profile> part;
  if (!cut.is_whole()) {
    ASSIGN_OR_RETURN(part, ApplyCut(*result->profile, cut));
  }
  const Profile& profile = part ? *part : *result->profile;
  ASSIGN_OR_RETURN(HttpResponse response, respond(profile, view));
  response.headers[kRecordedHeader] = fmt::format("{}", ToSeconds(profile.duration_ns));
  if (!result->missing_peers.empty()) {
    response.headers[kMissingPeersHeader] = ListPeers(result->missing_peers, ", ");
  }
  return response;
}

CaptureResponse GetCaptureProfile(CaptureService& service, const HttpRequest& request) {
  ASSIGN_OR_RETURN(const Format format, FormatOfName(request.Parameter("format", "pprof")));
  ASSIGN_OR_RETURN(const View view, ViewParameters(request));
  return RespondFromResult(service, request, view, [&](const Profile& whole, const View& shown) {
    return ViewResponse(whole, shown, format, "Everflame capture");
  });
}

CaptureResponse GetCaptureReport(CaptureService& service, const HttpRequest& request) {
  ASSIGN_OR_RETURN(const ReportFormat format, ParseReportFormat(request));
  return RespondFromResult(service, request, {}, [&](const Profile& whole, const View& shown) {
    return ReportResponse(MakeReport(whole, shown.selector), format);
  });
}

CaptureResponse DeleteCapture(CaptureService& service, const HttpRequest& request) {
  ASSIGN_OR_RETURN(const CaptureStatus status, service.Status(request.matches.at(1)));
  if (const std::string& owner = status.request.part_of;
      !owner.empty() && owner != PartOfParameter(request)) {
    return JsonError(409, fmt::format("this is a part of a capture that was started on {0}; delete "
                                      "it there, or add ?part_of={0} if that agent is gone",
                                      owner));
  }
  RETURN_IF_ERROR(service.Cancel(status.id));
  return HttpResponse{.status = 204};
}

}  // namespace

void AddCaptureRoutes(HttpServer& server, CaptureService& all, CaptureService& local) {
  const auto route = [&](CaptureHandler handler, std::string_view parameters) {
    return [&all, &local, handler, parameters](const HttpRequest& request) {
      CaptureResponse response = [&]() -> CaptureResponse {
        RETURN_IF_ERROR(RefuseParametersBeyond(request, parameters));
        ASSIGN_OR_RETURN(const bool is_local, FlagParameter(request, "local"));
        return handler(is_local ? local : all, request);
      }();
      return OrJsonError(std::move(response));
    };
  };
  server.Post("/api/v1/captures", route(PostCapture, "local part_of"));
  server.Get("/api/v1/captures", route(GetCaptures, "local"));
  server.Get("/api/v1/captures/([^/]+)", route(GetCapture, "local"));
  server.Get(
      "/api/v1/captures/([^/]+)/profile",
      route(GetCaptureProfile, "from to selector type by site callees_of callers_of format local"));
  server.Get("/api/v1/captures/([^/]+)/report",
             route(GetCaptureReport, "from to selector format local"));
  server.Delete("/api/v1/captures/([^/]+)", route(DeleteCapture, "local part_of"));
}

}  // namespace everflame

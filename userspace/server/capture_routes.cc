#include "userspace/server/capture_routes.h"

#include "userspace/profile/view.h"
#include "userspace/server/capture_json.h"
#include "userspace/server/history_routes.h"
#include "userspace/server/profile_answer.h"
#include "userspace/server/report_answer.h"

namespace everflame {
namespace {

using CaptureAnswer = absl::StatusOr<HttpResponse>;

CaptureAnswer PostCapture(CaptureService& service, const HttpRequest& request) {
  ASSIGN_OR_RETURN(const CaptureRequest capture, ParseCaptureRequest(request.body));
  ASSIGN_OR_RETURN(const CaptureStatus status, service.Start(capture));
  HttpResponse response = JsonResponse(CaptureStatusJson(status), 202);
  response.headers["Location"] = "/api/v1/captures/" + status.id;
  return response;
}

CaptureAnswer GetCaptures(CaptureService& service, const HttpRequest& /*request*/) {
  return JsonResponse(CaptureListJson(service.List()));
}

CaptureAnswer GetCapture(CaptureService& service, const HttpRequest& request) {
  ASSIGN_OR_RETURN(const CaptureStatus status, service.Status(request.matches.at(1)));
  return JsonResponse(CaptureStatusJson(status));
}

// Gives `respond` the samples of a finished capture that the request selects.
CaptureAnswer AnswerFromResult(CaptureService& service, const HttpRequest& request, View view,
                               absl::FunctionRef<HttpResponse(const Profile&)> respond) {
  ASSIGN_OR_RETURN(view.selector, Selector::Parse(request.Parameter("selector")));
  const absl::StatusOr<CaptureResult> result = service.Result(request.matches.at(1));
  if (absl::IsFailedPrecondition(result.status())) return JsonError(409, Message(result.status()));
  RETURN_IF_ERROR(result.status());
  ASSIGN_OR_RETURN(const Profile profile, ApplyView(*result->profile, view));
  HttpResponse response = respond(profile);
  if (!result->missing_peers.empty()) {
    response.headers[kMissingPeersHeader] = ListPeers(result->missing_peers, ", ");
  }
  return response;
}

CaptureAnswer GetCaptureProfile(CaptureService& service, const HttpRequest& request) {
  ASSIGN_OR_RETURN(const Format format, FormatOfName(request.Parameter("format", "pprof")));
  View view{.type = request.Parameter("type")};
  ASSIGN_OR_RETURN(view.by, LabelListParameter(request, "by"));
  return AnswerFromResult(service, request, view, [&](const Profile& profile) {
    return ProfileResponse(profile, format, "Everflame capture");
  });
}

CaptureAnswer GetCaptureReport(CaptureService& service, const HttpRequest& request) {
  ASSIGN_OR_RETURN(const ReportFormat format, ParseReportFormat(request));
  return AnswerFromResult(service, request, {},
                          [&](const Profile& profile) { return ReportResponse(profile, format); });
}

CaptureAnswer DeleteCapture(CaptureService& service, const HttpRequest& request) {
  RETURN_IF_ERROR(service.Cancel(request.matches.at(1)));
  return HttpResponse{.status = 204};
}

}  // namespace

void AddCaptureRoutes(HttpServer& server, CaptureService& all, CaptureService& local) {
  const auto route = [&](CaptureAnswer (*answer)(CaptureService&, const HttpRequest&)) {
    return [&all, &local, answer](const HttpRequest& request) {
      CaptureAnswer response = answer(request.Parameter("local") == "true" ? local : all, request);
      return response.ok() ? *std::move(response) : JsonError(response.status());
    };
  };
  server.Post("/api/v1/captures", route(PostCapture));
  server.Get("/api/v1/captures", route(GetCaptures));
  server.Get("/api/v1/captures/([^/]+)", route(GetCapture));
  server.Get("/api/v1/captures/([^/]+)/profile", route(GetCaptureProfile));
  server.Get("/api/v1/captures/([^/]+)/report", route(GetCaptureReport));
  server.Delete("/api/v1/captures/([^/]+)", route(DeleteCapture));
}

}  // namespace everflame

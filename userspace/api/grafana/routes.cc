#include "userspace/api/grafana/routes.h"

#include "userspace/api/grafana/connect.h"
#include "userspace/api/grafana/pprof.pb.h"
#include "userspace/api/grafana/querier.h"
#include "userspace/api/grafana/render_routes.h"
#include "userspace/api/history_routes.h"

namespace everflame {
namespace {

template <typename Request, typename Response>
HttpResponse ServeQuerier(const HttpRequest& http, Querier& service,
                          absl::Status (Querier::*method)(const Request&, Response&)) {
  Request request;
  return ServeConnect(http, request, *Response::descriptor(), [&]() -> absl::StatusOr<std::string> {
    Response response;
    RETURN_IF_ERROR((service.*method)(request, response));
    return response.SerializeAsString();
  });
}

HttpResponse DispatchQuerier(std::string_view method, const HttpRequest& http, Querier& service) {
  const auto serve = [&](auto member) { return ServeQuerier(http, service, member); };
  if (method == "ProfileTypes") return serve(&Querier::ProfileTypes);
  if (method == "GetProfileStats") return serve(&Querier::GetProfileStats);
  if (method == "LabelNames") return serve(&Querier::LabelNames);
  if (method == "LabelValues") return serve(&Querier::LabelValues);
  if (method == "Series") return serve(&Querier::Series);
  if (method == "SelectSeries") return serve(&Querier::SelectSeries);
  if (method == "SelectMergeStacktraces") return serve(&Querier::SelectMergeStacktraces);
  if (method == "Diff") return serve(&Querier::Diff);
  if (method == "SelectMergeProfile") {
    querier::SelectMergeProfileRequest request;
    return ServeConnect(http, request, *querier::Pprof::descriptor(),
                        [&] { return service.SelectMergeProfile(request); });
  }
  return ConnectError(absl::UnimplementedError(
      fmt::format("Everflame has no method {}; docs/grafana.md lists those that it has", method)));
}

HttpResponse WithMissingPeers(HttpResponse response, const Querier& service) {
  const std::set<std::string>& missing = service.missing_peers();
  if (!missing.empty()) {
    response.headers[kMissingPeersHeader] = ListPeers({missing.begin(), missing.end()});
  }
  return response;
}

// Drilldown warns on each page unless it can read its settings. With none, it takes its defaults.
HttpResponse CallSettings(const HttpRequest& http) {
  if (http.matches[1] != "Get") {
    return ConnectError(absl::UnimplementedError("Everflame stores no settings"));
  }
  querier::Unread request;
  return ServeConnect(http, request, *querier::Unread::descriptor(),
                      []() -> absl::StatusOr<std::string> { return std::string(); });
}

}  // namespace

HttpResponse CallQuerier(std::string_view method, const HttpRequest& request,
                         ProfileSource& source) {
  Querier service(source);
  return WithMissingPeers(DispatchQuerier(method, request, service), service);
}

void AddQuerierRoutes(HttpServer& server, ProfileSource& source) {
  server.Post(R"(/querier\.v1\.QuerierService/(\w{1,64}))", [&source](const HttpRequest& request) {
    return CallQuerier(request.matches[1], request, source);
  });
  server.Post(R"(/settings\.v1\.SettingsService/(\w{1,64}))", CallSettings);
  for (const auto& [path, render] : {std::pair("/pyroscope/render", &RenderFlameGraphJson),
                                     {"/pyroscope/render-diff", &RenderFlameGraphDiffJson}}) {
    server.Get(path, [&source, render](const HttpRequest& request) {
      Querier service(source);
      absl::StatusOr<std::string> json = render(request, service);
      return WithMissingPeers(
          json.ok() ? JsonResponse(*std::move(json)) : ConnectError(json.status()), service);
    });
  }
}

}  // namespace everflame

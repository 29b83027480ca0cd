#include "userspace/agent/scrape_routes.h"

#include <nlohmann/json.hpp>

#include "userspace/api/history_routes.h"
#include "userspace/api/parameters.h"
#include "userspace/base/json_nesting.h"
#include "userspace/base/json_writer.h"
#include "userspace/net/url.h"
#include "userspace/profile/codec/pprof.h"

namespace everflame {
namespace {

constexpr const char* kProfilePath = "/api/v1/scrape";
constexpr const char* kTargetsPath = "/api/v1/scrape/targets";
constexpr const char* kIdLabel = "__param_series";
constexpr const char* kNameLabel = "__meta_everflame_name";  // Parca overwrites __name__.
constexpr size_t kMaxTargets = 20'000;

// Alloy subtracts successive profiles of these names, unless they have this prefix, which it drops.
std::string NameForAlloy(const std::string& name) {
  return name == "memory" || name == "mutex" || name == "block" ? "godeltaprof_" + name : name;
}

void WriteTargets(const std::vector<ScrapeSeries>& all, const std::string& address,
                  const std::string& scraper, JsonWriter& json) {
  for (const ScrapeSeries& series : all) {
    StoreLabels labels = series.labels;
    labels.insert({{"__profile_path__", kProfilePath},
                   {"__param_scraper", scraper},
                   {kIdLabel, series.id},
                   {kNameLabel, series.name},
                   {"__name__", NameForAlloy(series.name)},
                   {"__delta__", "false"}});  // Or Pyroscope subtracts them.
    json.Object().Array("targets").Value(address).End().Member("labels", labels).End();
  }
}

// Takes no address and no other label of the scraper's own from a peer: these would let it send
// the scraper, with its token, to any host.
absl::StatusOr<std::vector<ScrapeSeries>> ReadTargets(const std::string& body) {
  absl::Status malformed = Failure("its list of targets is malformed");
  if (JsonNestsTooDeeply(body)) return malformed;
  const auto groups = nlohmann::json::parse(body, nullptr, false);
  if (!groups.is_array() || groups.size() > ScrapeQueues::kMaxSeries) return malformed;
  std::vector<ScrapeSeries> all;
  for (const nlohmann::json& group : groups) {
    const auto labels = group.find("labels");
    if (labels == group.end() || !labels->is_object()) return malformed;
    ScrapeSeries& series = all.emplace_back();
    for (const auto& label : labels->items()) {
      if (!label.value().is_string()) return malformed;
      if (label.key() == kIdLabel) series.id = label.value();
      if (label.key() == kNameLabel) series.name = label.value();
      if (!label.key().starts_with("__")) series.labels[label.key()] = label.value();
    }
  }
  return all;
}

absl::StatusOr<HttpResponse> GetTargets(const HttpRequest& request, ScrapeQueues& queues,
                                        Peers& peers) {
  RETURN_IF_ERROR(RefuseParametersBeyond(request, "scraper local"));
  ASSIGN_OR_RETURN(const bool is_local, FlagParameter(request, "local"));
  const std::string scraper = request.Parameter("scraper");
  ASSIGN_OR_RETURN(const std::vector<ScrapeSeries> own, queues.List(scraper));
  const Peers::Roll roll = is_local ? Peers::Roll{} : peers.CallRoll();

  JsonWriter json;
  // The request may have come through an address that leads to any of the agents.
  WriteTargets(own, roll.self ? roll.self->HostAndPort() : request.Header("Host"), scraper,
               json.Array());
  size_t count = own.size();
  const std::string path =
      fmt::format("{}?local=true&scraper={}", kTargetsPath, EscapeForQuery(scraper));
  // An agent that is missing keeps its profiles, and is in a later list again.
  std::vector<std::string> missing = peers.Ask(
      roll.present, [&](const Peer&) { return PeerCall{.path = path}; },
      [&](const Peer& peer, const ClientResponse& response) -> absl::Status {
        ASSIGN_OR_RETURN(const std::vector<ScrapeSeries> all, ReadTargets(response.body));
        count += all.size();
        if (count <= kMaxTargets) WriteTargets(all, peer.HostAndPort(), scraper, json);
        return absl::OkStatus();
      });
  if (count > kMaxTargets) {
    return absl::ResourceExhaustedError(fmt::format(
        "the agents have over {} series; ask each with local=true, or let them push", kMaxTargets));
  }
  HttpResponse response = JsonResponse(json.End().Take());
  missing.insert(missing.end(), roll.missing.begin(), roll.missing.end());
  if (!missing.empty()) response.headers[kMissingPeersHeader] = ListPeers(missing);
  return response;
}

absl::StatusOr<HttpResponse> GetProfile(const HttpRequest& request, ScrapeQueues& queues) {
  // Scrapers add `seconds` to what they take for a CPU profile.
  RETURN_IF_ERROR(RefuseParametersBeyond(request, "scraper series seconds"));
  if (request.method == "HEAD") return InvalidInput("use GET: a profile is given only once");
  ASSIGN_OR_RETURN(const Profile profile,
                   queues.Take(request.Parameter("scraper"), request.Parameter("series")));
  return HttpResponse{.body = EncodePprof(profile), .content_type = "application/octet-stream"};
}

}  // namespace

void AddScrapeRoutes(HttpServer& server, ScrapeQueues& queues, Peers& peers) {
  server.Get(kTargetsPath, [&](const HttpRequest& request) {
    return OrJsonError(GetTargets(request, queues, peers));
  });
  server.Get(kProfilePath,
             [&](const HttpRequest& request) { return OrJsonError(GetProfile(request, queues)); });
}

}  // namespace everflame

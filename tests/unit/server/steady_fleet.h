#pragma once

#include <nlohmann/json.hpp>

#include "tests/unit/profile/test_profiles.h"
#include "userspace/agent/history_source.h"
#include "userspace/api/diff_routes.h"
#include "userspace/api/grafana/routes.h"
#include "userspace/api/history_routes.h"
#include "userspace/fleet/fan_out_source.h"
#include "userspace/history/store.h"
#include "userspace/profile/codec/gzip.h"
#include "userspace/profile/codec/pprof.h"

namespace everflame::steady_fleet {

constexpr int64_t kBegin = int64_t{1'772'323'200} * kSecond;
constexpr int64_t kMinute = 60 * kSecond;

struct AgentPlan {
  std::string node;
  double cores = 0;  // What its one process uses, all the time.
  int64_t window_ns = 10 * kSecond;
  std::vector<UnixRange> uptimes;
  int64_t max_bytes = 8 << 20;        // With little, only roll-ups are left of the past.
  int64_t doubles_at_ns = INT64_MAX;  // From then on, its own function takes twice as long.
};

// A real history behind the real routes, filled with made-up windows.
class Agent {
 public:
  explicit Agent(const AgentPlan& plan, const std::vector<std::string>& peer_urls = {})
      : store_(HistoryStore::Open({.max_memory_bytes = plan.max_bytes, .types = Types()}).value()),
        history_(*store_),
        peers_(Peers::Create({.addresses = peer_urls,
                              .token = [] { return ""; },
                              .self = AgentIdentity::OfThisProcess(plan.node)})
                   .value()),
        fleet_(history_, *peers_),
        server_(HttpServer::Bind({.host = "127.0.0.1"}).value()) {
    for (const UnixRange uptime : plan.uptimes) {
      for (int64_t start = uptime.from_ns; start < uptime.to_ns; start += plan.window_ns) {
        const int64_t end = std::min(start + plan.window_ns, uptime.to_ns);
        store_->Append(Window(plan, {start, end}), {end, end - kBegin});
      }
    }
    server_->SetHeaders({{AgentIdentity::kInstanceHeader, peers_->options().self.instance},
                         {AgentIdentity::kNodeHeader, plan.node}});
    ProfileSource& source = peer_urls.empty() ? static_cast<ProfileSource&>(history_) : fleet_;
    AddHistoryRoutes(*server_, source);
    AddDiffRoutes(*server_, source);
    AddQuerierRoutes(*server_, source);
    server_->Start();
  }

  // Beside the planned windows. It must begin after kBegin.
  void Append(const Profile& window) {
    const int64_t end = window.start_unix_ns + window.duration_ns;
    store_->Append(window, {end, end - kBegin});
  }

  std::string url() const { return server_->url(); }

  ClientResponse Get(const std::string& route, UnixRange range,
                     const std::string& more = {}) const {
    return HttpClient()
        .Send({.url = fmt::format("{}/api/v1/{}?{}{}", url(), route, Parameters(range), more)})
        .value();
  }
  nlohmann::json GetJson(const std::string& route, UnixRange range,
                         const std::string& more = {}) const {
    return nlohmann::json::parse(Get(route, range, more).body);
  }
  Profile GetProfile(UnixRange range, const std::string& more = {}) const {
    return DecodePprof(Gunzip(Get("profile", range, more).body, SIZE_MAX / 2).value()).value();
  }

  static std::string Parameters(UnixRange range, std::string_view prefix = "") {
    return fmt::format("{0}from={1}&{0}to={2}", prefix, FormatTime(range.from_ns),
                       FormatTime(range.to_ns));
  }

 private:
  static std::vector<Profile::ValueType> Types() { return {{"cpu", "nanoseconds"}}; }

  static Profile Window(const AgentPlan& plan, UnixRange time) {
    const int64_t quarter = std::llround(plan.cores * static_cast<double>(time.length_ns()) / 4);
    const std::map<std::string, std::string> labels{
        {"node", plan.node}, {"pid", "7"}, {"tid", "7"}, {"state", "running"}};
    // Each agent has a function of its own, which a gap in its time would get blamed.
    Profile window = MakeProfile({{"main;serve", {3 * quarter}, labels},
                                  {fmt::format("main;own{}", plan.cores),
                                   {time.from_ns < plan.doubles_at_ns ? quarter : 2 * quarter},
                                   labels}},
                                 Types());
    window.start_unix_ns = time.from_ns;
    window.duration_ns = time.length_ns();
    return window;
  }

  const std::unique_ptr<HistoryStore> store_;
  HistorySource history_;
  const std::unique_ptr<Peers> peers_;
  FanOutSource fleet_;
  const std::unique_ptr<HttpServer> server_;
};

}  // namespace everflame::steady_fleet

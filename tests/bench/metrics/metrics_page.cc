// Times /metrics over loopback for a node with 500 containers, and the work that each window's
// close does for it.
#include <fmt/core.h>

#include <algorithm>

#include "exporters/prometheus/self_metrics.h"
#include "exporters/prometheus/target_metrics.h"
#include "userspace/net/http_client.h"
#include "userspace/net/server/http_server.h"
#include "userspace/profile/builder.h"

namespace everflame {
namespace {

// As many series as a JVM has.
std::vector<MetricReading> JvmReadings() {
  static constexpr std::array<double, 13> kBounds = {1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13};
  static constexpr RuntimeMetric kMetrics[] = {
      {"everflame_jvm_safepoints_total"},
      {"everflame_jvm_safepoint_seconds_total"},
      {"everflame_jvm_jit_seconds_total"},
      {"everflame_jvm_allocated_bytes_total"},
      {"everflame_jvm_heap_used_bytes"},
      {"everflame_jvm_heap_committed_bytes"},
      {"everflame_jvm_gc_pause_seconds", "", RuntimeMetric::Kind::kHistogram, 1, kBounds}};
  std::vector<MetricReading> readings;
  for (const RuntimeMetric& metric : kMetrics) readings.push_back({&metric, {1}});
  return readings;
}

// Every container fills all its places for functions and system calls. One in five is a JVM.
Profile BusyNode(std::vector<RuntimeUsage>& jvms) {
  ProfileBuilder builder({{"cpu", "nanoseconds"}, {"offcpu", "nanoseconds"}});
  for (int container = 0; container < 500; ++container) {
    std::map<std::string, std::string> labels = {
        {"service_name", fmt::format("checkout-{}", container / 5)},
        {"namespace", "production"},
        {"pod", fmt::format("checkout-{}-7d9f8b6c5d-x{:04}", container / 5, container)},
        {"container", "server"}};
    if (container % 5 == 0) jvms.push_back({0, labels, JvmReadings()});
    for (int i = 0; i < 100; ++i) {
      const int thread = i % 20;
      labels["state"] = std::array{"running", "runqueue", "lock", "idle", "network"}.at(thread % 5);
      labels["activity"] = thread % 10 == 0 ? "gc" : "app";
      labels["syscall"] = fmt::format("syscall_{}", thread);
      Profile::LabelSet set = {{builder.AddString("tid"), 0, 1 + container * 20 + thread}};
      for (const auto& [key, value] : labels) {
        set.push_back({builder.AddString(key), builder.AddString(value)});
      }
      const Profile::Id leaf =
          builder.AddNamedLocation(fmt::format("com.example.checkout.PriceCalculator.step{}", i));
      std::array<int64_t, 2> values{};
      values.at(thread % 5 == 0 ? 0 : 1) = 52'631'579;
      builder.AddSample(builder.AddStack({&leaf, 1}), builder.AddLabels(set), values);
    }
  }
  Profile window = std::move(builder).Build();
  window.duration_ns = 10 * kSecond;
  return window;
}

void PrintTimes(const char* name, int rounds, const std::function<void()>& work) {
  std::vector<double> times_ms;
  for (int round = 0; round < rounds; ++round) {
    const int64_t start_ns = MonotonicNs();
    work();
    times_ms.push_back(1000 * ToSeconds(MonotonicNs() - start_ns));
  }
  std::ranges::sort(times_ms);
  fmt::print("{}: median {:.1f} ms, 95th percentile {:.1f} ms\n", name, times_ms[rounds / 2],
             times_ms[rounds * 95 / 100]);
}

void Run() {
  std::vector<RuntimeUsage> jvms;
  const auto window = std::make_shared<const Profile>(BusyNode(jvms));
  TargetMetrics metrics;
  PrintTimes("closing a window of 50,000 samples", 20, [&] {
    metrics.AddUsage(jvms);
    metrics.Consume(window);
  });

  const auto server = HttpServer::Bind({.host = "127.0.0.1"}).value();
  server->Get("/metrics", [&](const HttpRequest&) {
    return HttpResponse{.body = metrics.snapshot()->text + SerializeMetrics(SelfMetrics({}, 0))};
  });
  server->Start();
  HttpClient client;
  ClientResponse page;
  PrintTimes("GET /metrics", 100, [&] {
    page = client
               .Send({.url = "http://" + server->address().ToString() + "/metrics",
                      .headers = {{"Accept-Encoding", "gzip"}},  // As Prometheus asks.
                      .max_response_bytes = size_t{64} << 20})
               .value();
  });
  fmt::print("HTTP {}, {} lines, {} bytes\n", page.status, std::ranges::count(page.body, '\n'),
             page.body.size());
  server->Stop();
}

}  // namespace
}  // namespace everflame

int main() {
  try {
    everflame::Run();
  } catch (const std::exception& error) {
    std::fputs(error.what(), stderr);
    return 1;
  }
}

#include "userspace/agent/agent.h"

#include <spdlog/spdlog.h>

#include "exporters/prometheus/self_metrics.h"
#include "exporters/prometheus/target_metrics.h"
#include "userspace/agent/captures.h"
#include "userspace/agent/history.h"
#include "userspace/agent/history_source.h"
#include "userspace/agent/kubernetes.h"
#include "userspace/agent/memory.h"
#include "userspace/agent/peers.h"
#include "userspace/agent/pprof_routes.h"
#include "userspace/agent/probes.h"
#include "userspace/agent/push.h"
#include "userspace/agent/reports.h"
#include "userspace/agent/scrape_routes.h"
#include "userspace/api/ui_routes.h"
#include "userspace/base/clock.h"
#include "userspace/base/text.h"
#include "userspace/base/units.h"
#include "userspace/collector/session/session.h"
#include "userspace/os/own_process.h"
#include "userspace/os/user.h"
#include "userspace/profile/names.h"
#include "userspace/profile/window_assembler.h"

namespace everflame {
namespace {

constexpr const char* kFunctionsLeftOut =
    "# The hottest functions are left out: they go only to a client that may read profiles.\n";

AccessOptions WithSudoUser(AccessOptions access) {
  access.sudo_user = SudoUserId();
  return access;
}

absl::StatusOr<SessionOptions> PlanAgent(const AgentFlags& flags, Kubernetes& kubernetes) {
  ASSIGN_OR_RETURN(SessionOptions options, ParseSampling(flags.sampling));
  options.labels.emplace(names::kNode, flags.node_name);
  ASSIGN_OR_RETURN(const std::optional<Target> target, ParseTarget(flags.target));
  options.target = target.value_or(Target{.kind = TARGET_NAMESPACE});
  RETURN_IF_ERROR(kubernetes.Plan(flags, options.labels));
  ASSIGN_OR_RETURN(options.rules, ProcessRules::Parse(flags.include, flags.exclude, options.labels,
                                                      kubernetes.pods()));
  ASSIGN_OR_RETURN(options.window_ns, ForOption("--window", ParseDuration(flags.window)));
  RETURN_IF_ERROR(CheckReports(flags.reporting, options.window_ns));
  return options;
}

using MetricsPage = std::function<std::string(bool with_functions)>;

void AddMetricsRoute(HttpServer& server, const MetricsPage& metrics_page) {
  server.GetPublic("/metrics", [&metrics_page](const HttpRequest& request) {
    return HttpResponse{.body = metrics_page(request.may_read_profiles()),
                        .content_type = "text/plain; version=0.0.4; charset=utf-8"};
  });
}

}  // namespace

absl::Status CheckAgent(const AgentFlags& flags) {
  Kubernetes kubernetes;
  ASSIGN_OR_RETURN(const SessionOptions options, PlanAgent(flags, kubernetes));
  RETURN_IF_ERROR(PlanMemoryLimit(flags).status());
  RETURN_IF_ERROR(PlanPeers(flags, options).status());
  Pushers never_started;
  RETURN_IF_ERROR(AddStores(flags, options.labels, nullptr, never_started));
  ASSIGN_OR_RETURN(const ListenAddress address, ListenAddress::Parse(flags.listen));
  RETURN_IF_ERROR(AccessGuard::Create(address, flags.access).status());
  return TlsIdentity::Load(flags.access.tls_cert_file, flags.access.tls_key_file).status();
}

absl::StatusOr<int> RunAgent(const AgentFlags& flags) {
  Kubernetes kubernetes;
  ASSIGN_OR_RETURN(SessionOptions options, PlanAgent(flags, kubernetes));
  RETURN_IF_ERROR(CheckReportFile(flags.reporting));
  ASSIGN_OR_RETURN(const size_t memory_limit_bytes, PlanMemoryLimit(flags));
  MemoryGovernor governor(memory_limit_bytes, ResidentBytes);
  options.governor = &governor;
  ASSIGN_OR_RETURN(const ListenAddress address,
                   ForOption("--listen", ListenAddress::Parse(flags.listen)));
  PrepareForSampling();
  StopSignals signals;
  ASSIGN_OR_RETURN(const std::unique_ptr<HttpServer> server,
                   HttpServer::Bind(address, WithSudoUser(flags.access)));
  Probes probes(*server);
  ASSIGN_OR_RETURN(const std::unique_ptr<Peers> peers,
                   PlanPeers(flags, options, [&] { return server->token(); }));

  ASSIGN_OR_RETURN(const std::unique_ptr<History> history, OpenHistory(flags.history, options));
  HistorySource local_history(history->store(), &governor);
  TargetMetrics metrics;
  MetricsPage metrics_page;  // Needs the session, which needs the sinks.
  Pushers pushers;
  const AgentFlags fitted = WithPushQueuesFitted(flags, memory_limit_bytes);
  const auto whole_page = [&] { return metrics_page(/*with_functions=*/true); };
  RETURN_IF_ERROR(AddStores(fitted, options.labels, whole_page, pushers));
  RETURN_IF_ERROR(kubernetes.AddTraceStores(fitted, options.labels, pushers));
  if (!flags.history.data_dir.empty()) pushers.KeepQueuesIn(flags.history.data_dir);
  if (pushers.UseStepsIfWanted(options.window_ns)) options.cut_every_ns = Pushers::kStepNs;
  kubernetes.Start();
  ScrapeQueues scrapes(LabelsOfSeries(flags, options.labels), memory_limit_bytes / 8);
  WindowAssembler windows({&metrics, history.get(), &pushers, &scrapes});
  LiveProfiles live(memory_limit_bytes / 8, &governor);
  ASSIGN_OR_RETURN(const std::unique_ptr<Session> session,
                   Session::Start(options, [&](const ProfileBatch& batch) {
                     probes.NoteDelivery();
                     live.Add(batch);
                     metrics.AddUsage(batch.usage);
                     windows.Add(batch);
                     pushers.AddBatch(*batch.profile);
                   }));
  metrics_page = [&, start_unix_ns = UnixNs()](bool with_functions) {
    const auto targets = metrics.snapshot();
    return (with_functions ? targets->text : targets->WithoutFunctions() + kFunctionsLeftOut) +
           (SerializeMetrics(SelfMetrics(session->stats(), start_unix_ns)) +
            SerializeMetrics(MemoryMetrics(governor)) +
            SerializeMetrics(HistoryMetrics(history->stats())) +
            SerializeMetrics(kubernetes.Metrics()) + SerializeMetrics(pushers.Metrics()) +
            SerializeMetrics(scrapes.Metrics()));
  };
  AddMetricsRoute(*server, metrics_page);
  AddUiRoutes(*server);
  AddPprofRoutes(*server, live, SampleTypeNames(options), [&] { return session->RequestCut(); });
  AddScrapeRoutes(*server, scrapes, *peers);
  const std::unique_ptr<CaptureRunner> captures = MakeCaptureRunner(options, *session);
  const FleetRoutes fleet(*server, *peers, local_history, *captures);
  const PeriodicReports reports(flags.reporting, options.window_ns, local_history);
  pushers.Start();
  probes.Watch(*session);
  server->Start();
  spdlog::info("listening on {}", server->url());

  signals.Take();
  spdlog::info("stopping");
  ExitWithin(25 * kSecond);  // Kubernetes allows 30 s.
  peers->Close();
  captures->Close();
  kubernetes.Stop();
  session->Stop();
  live.Close();
  pushers.Stop();
  server->Stop();
  RETURN_IF_ERROR(history->Finish());
  return 0;
}

}  // namespace everflame

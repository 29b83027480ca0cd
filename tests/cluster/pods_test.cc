// The agent against a real API server. Starting one is slow, so a single test goes through the
// stages of a node's life.
#include <csignal>
#include <optional>

#include "tests/cluster/pretend_node.h"
#include "tests/integration/support/tools.h"
#include "tests/stores/stand_in.h"
#include "userspace/base/clock.h"

namespace everflame::test {
namespace {

using testing::Contains;
using testing::HasSubstr;
using testing::Not;

class Pods : public ScratchTest {
 protected:
  void TearDown() override {
    agent_.reset();
    node_.reset();
  }

  void StartAgent(const std::string& options) {
    agent_.emplace(node_->InPod() +
                   "everflame agent --listen 127.0.0.1:0 --window 500ms -F 99 --data-dir data "
                   "--node-name node-1 --pod-label app.kubernetes.io/component=component " +
                   options);
    url_ = agent_->Await(R"(listening on (http\S+)\n)");
  }
  // Not its parent, nsenter, which stops when it sees its child stop, and so might do so too late.
  void SignalAgent(const std::string& name) const {
    Output(fmt::format("kill -{} $(cat /proc/{}/task/*/children)", name, agent_->pid()));
  }
  void StopAgent() {
    SignalAgent("TERM");
    EXPECT_EQ(agent_->Finish().status, 0);
  }

  std::string Get(const std::string& path) const {
    return Output("curl -sSf '" + url_ + path + "'");
  }
  // -1 if there is no such series.
  double Metric(const std::string& series) const {
    const std::string page = Get("/metrics");
    const size_t at = page.find("\neverflame_" + series + " ");
    return at == std::string::npos ? -1 : std::stod(page.substr(page.find(' ', at)));
  }
  void AwaitMetric(const std::string& series, double value) const {
    ASSERT_TRUE(Eventually([&] { return Metric(series) == value; }))
        << series << " is " << Metric(series);
  }
  double Phase(const std::string& suffix, const std::string& workload,
               const std::string& phase) const {
    return Metric(
        fmt::format(R"(pod_phase_seconds_{}{{namespace="default",workload="{}",phase="{}"}})",
                    suffix, workload, phase));
  }
  Samples Download(const std::string& path) const {
    Output("curl -sSf -o profile.pb.gz '" + url_ + path + "'");
    return Samples::Load("profile.pb.gz");
  }
  Samples History() const { return Download("/api/v1/profile?type=wall&from=now-10m"); }
  Samples NextSecond() const { return Download("/debug/pprof/wall?seconds=1"); }
  Samples Capture(const std::string& selector) const {
    const std::string capture =
        "/api/v1/captures/" +
        Output("curl -sSf " + url_ +
               R"(/api/v1/captures -H 'Content-Type: application/json' -d '{"selector": ")" +
               selector + R"(", "duration": "1s"}' | grep -oP '"id":"\K\w+' | tr -d '\n')");
    EXPECT_TRUE(Eventually([&] { return Get(capture).find(R"("done")") != std::string::npos; }));
    return Download(capture + "/profile");
  }
  Samples AwaitHistory(const std::string& label, const std::string& value) const {
    EXPECT_TRUE(Eventually([&] { return !History().With(label, value).empty(); })) << value;
    return History();
  }

  void RecoversWhenItsTokenIsReplaced() {
    EXPECT_TRUE(
        Eventually([&] { return Metric(R"(kubernetes_requests_total{outcome="denied"})") > 0; }));
    EXPECT_EQ(Get("/readyz"), "ok\n");
    node_->SetToken(PretendNode::ChartsToken());
    AwaitMetric("kubernetes_connected", 1);
    EXPECT_EQ(Metric("kubernetes_pods"), 1);
  }

  void LabelsAContainerThatIsReportedAfterItHasStarted() {
    web_uid_ = PretendNode::CreatePod(
        "name: web-5d9-x, labels: {pod-template-hash: 5d9, app.kubernetes.io/component: front}, "
        "ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: web-5d9, uid: a}]");
    const int64_t start_ns = MonotonicNs();
    Job& web = node_->Run(PretendNode::CgroupOf(web_uid_, 'a'), "twin_a 0.3; exec sleep inf");
    web.Await("(spin_a)");
    PretendNode::ReportReady("web-5d9-x", 'a');

    const Samples all = AwaitHistory("container", "main");
    const Samples spinning = all.With("process", "twin_a");
    if (MonotonicNs() < start_ns + 5 * kSecond) {  // Samples wait no longer for their labels.
      EXPECT_GT(spinning.With("container", "main").Under("spin_a").cpu(), 0.2) << spinning;
    }
    for (const auto& [label, value] : {std::pair{"namespace", "default"},
                                       {"pod", "web-5d9-x"},
                                       {"workload", "web"},
                                       {"service_name", "web"},
                                       {"node", "node-1"},
                                       {"component", "front"}}) {
      EXPECT_EQ(spinning.Values(label), Names{value});
    }
    EXPECT_THAT(Get("/metrics"), HasSubstr(R"(_total{service_name="web",namespace="default",)"
                                           R"(pod="web-5d9-x",container="main")"));
  }

  void TimesThePodsStart(const StandIn& receiver) {
    ASSERT_TRUE(Eventually([&] { return !receiver.StoredBy("otlp_traces").empty(); }));
    std::string trace_id = web_uid_;
    std::erase(trace_id, '-');
    std::map<std::string, double> spans;
    for (const auto& span : receiver.StoredBy(
             "otlp_traces", "k8s.pod.name=web-5d9-x.*service.name=web.*trace=" + trace_id)) {
      spans[span.leaf] = span.value;
    }
    std::map<std::string, double> phases = {{"scheduled", 1},
                                            {"started", 2},
                                            {"initialized", 0},
                                            {"containers_ready", 5},
                                            {"ready", 1}};
    for (const auto& [phase, seconds] : phases) {
      EXPECT_EQ(Phase("sum", "web", phase), seconds) << phase;
    }
    EXPECT_EQ(Phase("sum", "web", "total"), 8);
    EXPECT_EQ(Phase("count", "web", "total"), 1);
    phases["pod start"] = 8;
    EXPECT_EQ(spans, phases);
    Output("curl -sSf " + url_ + "/metrics | promtool check metrics");
  }

  void LetsNoContainerImitateAnother() {
    node_->Run(PretendNode::CgroupOf(web_uid_, 'a') + PretendNode::CgroupOf(private_uid_, 'b'),
               "exec tail -f /dev/null");
    EXPECT_EQ(AwaitHistory("process", "tail").With("process", "tail").Values("pod"),
              Names{"web-5d9-x"});
  }

  void CapturesWithTheSameLabels() {
    const Samples samples = Capture(R"({namespace=\"default\"})");
    EXPECT_EQ(samples.Values("pod"), Names{"web-5d9-x"});
    EXPECT_EQ(samples.Values("component"), Names{"front"});
  }

  void FollowsTheOptOutOfARunningPod() {
    EXPECT_TRUE(History().With("pod", "private").empty());
    EXPECT_TRUE(History().With("process", "twin_b").empty());
    AwaitMetric("excluded_processes", 1);
    PretendNode::Kubectl("annotate pod private everflame.io/profile-");
    EXPECT_EQ(AwaitHistory("process", "twin_b").With("process", "twin_b").Values("pod"),
              Names{"private"});
    AwaitMetric("excluded_processes", 0);
    PretendNode::Kubectl("annotate pod private everflame.io/profile=false");
    AwaitMetric("excluded_processes", 1);
    const double stacks = Metric("excluded_stacks_total");
    EXPECT_TRUE(NextSecond().With("process", "twin_b").empty());
    EXPECT_EQ(Metric("excluded_stacks_total"), stacks);  // The kernel copied none.
  }

  // The stopped agent stands for one on a busy node: all are gone before it can read /proc.
  void GivesEachExecProbeToItsPod() {
    SignalAgent("STOP");
    node_->Exec(PretendNode::CgroupOf(private_uid_, 'b'), "sha1sum /bin/ls", 20);
    node_->Exec(PretendNode::CgroupOf(web_uid_, 'a'), "md5sum /bin/ls", 20);
    agent_->SignalGroup(SIGCONT);

    const Samples all = AwaitHistory("process", "md5sum");
    EXPECT_EQ(all.With("process", "md5sum").Values("pod"), Names{"web-5d9-x"});
    EXPECT_EQ(all.With("process", "runc:[2:INIT]").Values("pod"), Names{"web-5d9-x"});
    EXPECT_THAT(all.Values("process"), Not(Contains("sha1sum")));
    EXPECT_THAT(Get("/metrics"), Not(HasSubstr("sha1sum")));
  }

  // A static pod runs before the API server has it, as does any pod for a watch that lags.
  void HidesAPodThatRunsBeforeItsOptOutArrives(const StandIn& receiver) {
    const std::string hash(32, 'e');
    const std::string cgroup = PretendNode::CgroupOf(hash, 'e');
    node_->Run(cgroup, "exec nice -n 19 recursion 3 1000000");
    // Longer than samples wait for a container's name.
    EXPECT_TRUE(Download("/debug/pprof/wall?seconds=6").With("process", "recursion").empty());
    EXPECT_THAT(Capture("").Values("process"), Not(Contains("recursion")));

    PretendNode::CreatePod(
        R"(name: secretive, annotations: {everflame.io/profile: "false", kubernetes.io/config.mirror: )" +
        hash + "}");
    PretendNode::ReportReady("secretive", 'e');
    AwaitMetric("excluded_processes", 2);
    node_->EndLast();
    PretendNode::Kubectl("delete pod secretive --force");
    AwaitMetric("kubernetes_pods", 2);
    NextSecond();

    EXPECT_TRUE(History().With("process", "recursion").empty());
    EXPECT_THAT(Get("/metrics"), Not(testing::ContainsRegex("recursion|secretive")));
    EXPECT_FALSE(receiver.StoredBy("otlp", "service.name=web").empty());
    for (const char* store : {"otlp", "otlp_traces"}) {
      EXPECT_TRUE(receiver.StoredBy(store, "recursion|secretive|sha1sum|twin_b").empty()) << store;
    }
  }

  // A new API server cannot replay what happened before its start.
  void CatchesUpAfterA410() {
    PretendNode::CreatePod("name: brief");
    AwaitMetric("kubernetes_pods", 3);
    SignalAgent("STOP");
    PretendNode::CreatePod("name: elsewhere-too", "node-2");
    node_->ControlPlane("restart-api");
    PretendNode::Kubectl("delete pod brief --force");
    agent_->SignalGroup(SIGCONT);
    AwaitMetric(R"(kubernetes_requests_total{outcome="expired"})", 1);
    AwaitMetric("kubernetes_pods", 2);
    EXPECT_EQ(Phase("count", "web", "total"), 1);
  }

  void CountsOnlyNewStartsAfterItsRestart() {
    StopAgent();
    PretendNode::CreatePod("name: meanwhile");
    PretendNode::ReportReady("meanwhile", 'c');
    Output(
        "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout "
        "api/client.key "
        "-subj /CN=system:serviceaccount:profiler:everflame -CA api/tls.crt -CAkey api/tls.key "
        "-out api/client.crt && "
        R"sh(sed "s|token: .*|client-certificate: client.crt, client-key-data: $(base64 -w0 api/client.key)}}|" api/kubeconfig >api/by-certificate)sh");
    StartAgent(R"(--kubeconfig api/by-certificate --include '{component="front"}')");
    AwaitMetric("kubernetes_connected", 1);
    EXPECT_EQ(Phase("count", "meanwhile", "total"), 1);
    EXPECT_EQ(Phase("count", "web", "total"), -1);
  }

  void KeepsTheLabelsOfAPodThatHasJustEnded() {
    PretendNode::Kubectl("delete pod web-5d9-x --force");
    AwaitMetric("kubernetes_pods", 2);
    node_->Run(PretendNode::CgroupOf(web_uid_, 'a'), "exec timeout --foreground inf sleep inf");
    const Samples samples = NextSecond();
    EXPECT_EQ(samples.Values("pod"), Names{"web-5d9-x"});
    EXPECT_THAT(samples.Values("process"), Contains("timeout"));
  }

  void StartsWithoutTheApiServerAndRemembersOptOuts() {
    StopAgent();
    node_->ControlPlane("stop-api");
    StartAgent("--kubernetes");
    EXPECT_EQ(Get("/readyz"), "ok\n");
    EXPECT_EQ(Metric("kubernetes_connected"), 0);
    EXPECT_TRUE(Eventually([&] { return !NextSecond().With("process", "tail").empty(); }));
    EXPECT_EQ(Metric("excluded_processes"), 1);
    EXPECT_TRUE(NextSecond().With("process", "twin_b").empty());
  }

  void GivesOnlyTotalsOfAnUnknownPodUntilItIsKnown() {
    const std::string hash(32, 'f');
    node_->Run(PretendNode::CgroupOf(hash, 'f'), "exec recursion 3 1000000");
    const Samples unknown = AwaitHistory("process", "recursion").With("process", "recursion");
    for (const Samples& all : {unknown, NextSecond(), Capture("")}) {
      const Samples samples = all.With("process", "recursion");
      EXPECT_GT(samples.wall(), 0.5) << all;
      EXPECT_DOUBLE_EQ(samples.Under("[no stack]").wall(), samples.wall()) << samples;
    }
    EXPECT_THAT(Get("/metrics"), Not(HasSubstr("at_the_bottom")));
    EXPECT_GT(Metric(R"(discarded_total{reason="stacks_of_unknown_pods"})"), 0);

    node_->ControlPlane("start-api");
    PretendNode::CreatePod("name: late, annotations: {kubernetes.io/config.mirror: " + hash + "}");
    EXPECT_TRUE(Eventually(
        [&] { return NextSecond().With("pod", "late").Under("at_the_bottom").cpu() > 0; }));
    StopAgent();
  }

  std::optional<PretendNode> node_;
  std::optional<Job> agent_;
  std::string url_;
  std::string web_uid_;
  std::string private_uid_;
};

TEST_F(Pods, AreFollowedWithOnlyTheChartsServiceAccount) {
  for (const char* tool : {"bin/helm", "bin/etcd", "bin/kube-apiserver", "bin/kubectl"}) {
    RequireTool(tool);
  }
  node_.emplace();
  ASSERT_FALSE(HasFailure());
  const StandIn receiver("");
  PretendNode::CreatePod("name: elsewhere", "node-2");
  private_uid_ =
      PretendNode::CreatePod(R"(name: private, annotations: {everflame.io/profile: "false"})");
  node_->SetToken("expired");
  StartAgent("--kubernetes --otlp " + receiver.url() + "/v1development/profiles");

  RecoversWhenItsTokenIsReplaced();
  node_->Run(PretendNode::CgroupOf(private_uid_, 'b'), "exec nice -n 19 twin_b 1000");
  LabelsAContainerThatIsReportedAfterItHasStarted();
  TimesThePodsStart(receiver);
  LetsNoContainerImitateAnother();
  CapturesWithTheSameLabels();
  GivesEachExecProbeToItsPod();
  HidesAPodThatRunsBeforeItsOptOutArrives(receiver);
  FollowsTheOptOutOfARunningPod();
  CatchesUpAfterA410();
  CountsOnlyNewStartsAfterItsRestart();
  KeepsTheLabelsOfAPodThatHasJustEnded();
  StartsWithoutTheApiServerAndRemembersOptOuts();
  GivesOnlyTotalsOfAnUnknownPodUntilItIsKnown();
  EXPECT_EQ(receiver.DistinctResponses("otlp_traces"), Names{"200"});
}

}  // namespace
}  // namespace everflame::test

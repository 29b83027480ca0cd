#pragma once

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <list>

#include "tests/integration/support/recording.h"

namespace everflame::test {

// Does by hand what a kubelet and a runtime would: it puts processes into cgroups with their names,
// and writes the status of pods. The API server, etcd and the chart's service account are real.
class PretendNode {
 public:
  PretendNode() {
    ControlPlane("start");
    Output("helm --kubeconfig api/kubeconfig install everflame " EVERFLAME_SOURCES
           "/helm/everflame -n profiler --create-namespace");
    Kubectl("create serviceaccount default");
    Output(enter_ + CommandToCover("/var/run"));
    Output(enter_ + "install -D api/tls.crt " + kAccount + "/ca.crt");
  }
  ~PretendNode() {
    processes_.clear();
    ControlPlane("stop");
    const std::string remove = "find " + cgroups_ + " -depth -type d -delete";
    EXPECT_TRUE(
        Eventually([&] { return Shell("test ! -e " + cgroups_ + " || " + remove).status == 0; }));
  }
  PretendNode(const PretendNode&) = delete;
  PretendNode& operator=(const PretendNode&) = delete;

  // In a session of their own, the servers outlast this command.
  void ControlPlane(const std::string& action) const {
    Output("setsid -w " + Enter(servers_init_) + EVERFLAME_SOURCES "/tests/cluster/control-plane " +
           action + " api");
  }
  static std::string Kubectl(const std::string& arguments) {
    return Output("kubectl --kubeconfig api/kubeconfig --cache-dir kubectl-cache " + arguments);
  }

  // A command's start, which puts it where a pod's service account and environment are.
  std::string InPod() const {
    return "exec " + enter_ +
           "env KUBERNETES_SERVICE_HOST=127.0.0.1 KUBERNETES_SERVICE_PORT=$(<api/port) ";
  }
  void SetToken(const std::string& token) const {
    Output(fmt::format("{0}bash -c 'echo {1} >{2}/new && mv {2}/new {2}/token'", enter_, token,
                       kAccount));
  }
  static std::string ChartsToken() {
    return Kubectl("-n profiler create token everflame | tr -d '\\n'");
  }

  // `metadata` is YAML in flow style. Returns the pod's UID.
  static std::string CreatePod(const std::string& metadata, const std::string& node = "node-1") {
    return Kubectl(
        fmt::format("create -o jsonpath={{.metadata.uid}} -f - <<<'apiVersion: v1\nkind: "
                    "Pod\nmetadata: {{{}}}\n"
                    "spec: {{nodeName: {}, containers: [{{name: main, image: none}}]}}'",
                    metadata, node));
  }
  static std::string ContainerId(char digit) { return std::string(64, digit); }
  // The phases take 1, 2, 0 (by a clock that is behind), 5 and 1 seconds: 8 in all.
  static void ReportReady(const std::string& pod, char container) {
    const int64_t created = std::stoll(
        Kubectl("get pod " + pod + " -o jsonpath={.metadata.creationTimestamp} | date -f - +%s"));
    const auto after = [&](int seconds) {
      return Output(fmt::format("date -u -d @{} +%FT%TZ | tr -d '\\n'", created + seconds));
    };
    const auto condition = [&](const char* type, int seconds) {
      return fmt::format(R"({{type: {}, status: "True", lastTransitionTime: "{}"}})", type,
                         after(seconds));
    };
    Kubectl(fmt::format(
        R"(patch pod {} --subresource status -p 'status: {{phase: Running, startTime: "{}", )"
        R"(conditions: [{}, {}, {}, {}], containerStatuses: [{{name: main, containerID: "containerd://{}"}}]}}')",
        pod, after(3), condition("Ready", 8), condition("Initialized", 2),
        condition("PodScheduled", 1), condition("ContainersReady", 7), ContainerId(container)));
  }

  // As containerd names it under systemd.
  static std::string CgroupOf(std::string uid, char container) {
    std::ranges::replace(uid, '-', '_');
    return fmt::format("/kubepods.slice/kubepods-pod{}.slice/cri-containerd-{}.scope", uid,
                       ContainerId(container));
  }
  // As `runc exec` does: a helper starts outside, moves, and starts the command.
  void Exec(const std::string& cgroup, const std::string& command, int times) const {
    Output(fmt::format(
        "mkdir -p {0} && {1}bash -c 'for _ in {{1..{3}}}; do (echo 0 >{0}/cgroup.procs; "
        "printf runc:[2:INIT] >/proc/self/comm; ({2}); exec {2}); done'",
        cgroups_ + cgroup, enter_, command, times));
  }
  // The shell starts outside, as runc does, and then moves into the cgroup.
  Job& Run(const std::string& cgroup, const std::string& script) {
    Output("mkdir -p " + cgroups_ + cgroup);
    Job& job = processes_.emplace_back(
        fmt::format("exec {}bash -c 'echo $$ >{}{}/cgroup.procs; echo moved; {}'", enter_, cgroups_,
                    cgroup, script));
    job.Await("(moved)");
    return job;
  }
  void EndLast() { processes_.pop_back(); }

 private:
  static constexpr const char* kAccount = "/var/run/secrets/kubernetes.io/serviceaccount";
  // Holds a PID namespace, whose processes end with the test. It reads its number before /proc is
  // replaced.
  static constexpr const char* kInit =
      "exec unshare --pid --mount --fork --kill-child bash -c "
      "'read -r pid _ </proc/self/stat; mount -t proc proc /proc; echo pid $pid; exec sleep inf'";

  static std::string Enter(const Job& init) {
    return "nsenter --pid --mount --wd -t " + init.Await(R"(pid (\d+)\n)") + " ";
  }

  const std::string cgroups_ = Output("findmnt -nf -t cgroup2 -o TARGET | tr -d '\\n'") +
                               "/everflame-pods-" + std::to_string(getpid());
  const Job servers_init_{kInit};
  const Job node_init_{kInit};  // The agent sees only what runs in this namespace.
  const std::string enter_ = Enter(node_init_);
  std::list<Job> processes_;
};

}  // namespace everflame::test

"""Takes one release of the chart through its life on two nodes. The classes run in their order."""
import base64
import json
import re
import time
import unittest
from pathlib import Path

from chart_support import PROJECT, CommandError, kubectl_get, run
from release import (NODES, WORK, Release, agent_on, agent_status, forwarding, in_agent, in_shell,
                     kubectl, parse_folded, part_of, soon, start_pod, wait_for)
from traffic import TLS_HANDSHAKE, streams_between_pods

CRUNCHING = "_start;.*;main;descend;descend;descend;at_the_bottom"
SPIN = ["3", "100000000"]  # Arguments that keep `recursion` busy for longer than any run.
CAP_SYS_ADMIN = 1 << 21


def traffic() -> list[bytes]:
    return streams_between_pods(WORK / "node-1/traffic.pcap")


def assert_no_restarts() -> None:
    """Of any agent so far. Only the events tell of those that an upgrade has replaced."""
    events = kubectl_get("events", "-nprofiling", "--field-selector=reason=Killing")["items"]
    assert not [each["message"] for each in events if "probe" in each["message"]], events
    for pod in kubectl_get("pods", "-nprofiling")["items"]:
        for status in pod["status"].get("containerStatuses", []):
            assert status["restartCount"] == 0, status


def setUpModule() -> None:
    soon(lambda: wait_for("condition=Ready", *(f"node/{node}" for node in NODES)))


class Released(Release):
    """The chart of the first release, with today's image."""
    chart = PROJECT / "tests/chart/first-release.tgz"

    @classmethod
    def tearDownClass(cls) -> None:
        # Only now, as this chart's probes do not bear with a busy node.
        kubectl("apply", "--filename", Path(__file__).with_name("pods.yaml"))

    def test_the_agents_answer_together_in_the_clear(self) -> None:
        soon(lambda: self.assertEqual(self.nodes_in_history(), set(NODES)))
        self.assertIn(b"GET /healthz", b"".join(traffic()))


class Upgraded(Release):
    """What must hold after each upgrade."""
    earlier: type[Release]
    earlier_streams: int

    @classmethod
    def connect(cls) -> None:
        super().connect()
        cls.earlier_streams = len(traffic())

    def test_the_token_and_the_history_outlive_the_upgrade(self) -> None:
        self.assertEqual(self.token, self.earlier.token)
        self.assertEqual(self.nodes_in_history(**{"from": "now-2h", "to": self.upgraded}),
                         set(NODES))

    def test_one_query_has_the_labels_and_names_of_native_pods_on_both_nodes(self) -> None:
        pods = kubectl_get("pods", "--selector=app=cruncher")["items"]
        names = {pod["spec"]["nodeName"]: pod["metadata"]["name"] for pod in pods}

        def check() -> None:
            stacks = self.stacks('{container="native"}',
                                 by="node,namespace,workload,service_name,pod,container,component")
            for node in NODES:
                self.assert_most(
                    f"^{node};default;cruncher;cruncher;{names[node]};native;worker;{CRUNCHING}",
                    part_of(node, stacks), of_at_least=2e6)

        soon(check)

    def test_a_jvm_pod_has_its_labels_and_names(self) -> None:
        # The other threads that run Java may end before their first sample.
        self.assert_mostly(
            "^node-2;default;ledger;ledger;ledger-0;jvm;clone3;.*;JavaMain;.*;Heap.main;Heap.take;",
            '{runtime="jvm", thread="main"}',
            by="node,namespace,workload,service_name,pod,container")

    def test_the_nodes_own_services_have_names_and_no_pod(self) -> None:
        self.assert_mostly(";manager_loop;.*;do_epoll_wait", '{pid="1", pod=""}', type="offcpu")

    def test_a_pod_that_opts_out_never_appears(self) -> None:
        # Its twin shows that the agent would have seen the pod's start and its probes.
        for name, profile in ("private", "false"), ("public", "true"):
            self.addCleanup(kubectl, "delete", "pod", name)
            start_pod(name, "node-1", {
                "command": [f"/app/{name}-main", *SPIN],
                "resources": {"limits": {"cpu": "100m"}},
                "readinessProbe": {"exec": {"command": [f"/app/{name}-probe", "3", "1"]},
                                   "periodSeconds": 5, "timeoutSeconds": 60, "successThreshold": 3},
            }, {"annotations": {"everflame.io/profile": profile}})
        wait_for("condition=Ready", "pod/private", "pod/public")
        self.await_history_until_now()
        seen = {(target["process"], target["labels"].get("pod"))
                for target in json.loads(self.history("targets"))["targets"]}
        self.assertEqual({each for each in seen if each[0].startswith("public-")},
                         {("public-main", "public"), ("public-probe", "public")})
        self.assertNotIn("private", str(seen))
        self.assertNotIn("private", self.get("/metrics"))

    @classmethod
    def tearDownClass(cls) -> None:
        assert_no_restarts()


class Portable(Upgraded):
    """Debian's perf_event_paranoid of 3 is in force."""
    earlier = Released

    def test_app_armor_confines_other_pods_but_not_the_agent(self) -> None:
        profile = ("cat", "/proc/self/attr/current")
        self.assertIn("(enforce)", kubectl("exec", "ledger-0", "--", *profile))
        self.assertEqual(in_agent("node-1", *profile), "unconfined\n")

    def test_the_image_has_no_compiler(self) -> None:
        packages = in_agent("node-1", "dpkg-query", "--show")
        self.assertIn("libbpf1", packages)
        self.assertNotRegex(packages, r"(?m)llvm|clang|^binutils|^(gcc|cpp)(-\d+)?\s")

    def test_the_commands_of_the_notes_work(self) -> None:
        with forwarding(self.noted("kubectl .* port-forward")):
            in_shell(self.noted("TOKEN="), self.noted("curl"))
            self.assertIn("<html", run("curl", "--silent", "--fail", "http://127.0.0.1:7979/"))
        self.assertIn("<html", (WORK / "cluster.html").read_text())
        print(in_shell(self.noted("kubectl .* exec")))

    def test_uprobes_see_allocation(self) -> None:
        soon(lambda: self.assert_most("Heap.allocate(Bytes|Longs)", self.stacks(
            '{pod="ledger-0"}', type="alloc"), of_at_least=32 << 20))

    def test_a_cpu_limit_shows_as_throttled(self) -> None:
        self.assert_mostly("^throttled;", '{container="native"}', type="offcpu", by="state")

    def test_pod_starts_are_timed(self) -> None:
        pattern = r'pod_phase_seconds_count\{(?=.*workload="public")(?=.*phase="total").*\} 1\n'
        self.assertRegex(self.get("/metrics"), pattern)

    def test_one_capture_covers_both_nodes(self) -> None:
        request = {"selector": '{workload="cruncher"}', "duration": "10s"}
        path = "/api/v1/captures/" + json.loads(
            self.curl("/api/v1/captures", "--json", json.dumps(request)))["id"]
        soon(lambda: self.assertNotEqual(json.loads(self.get(path))["status"], "running"))
        status = json.loads(self.get(path))
        self.assertEqual((status["status"], status.get("missing_reasons")), ("done", None), status)
        stacks = parse_folded(self.get(f"{path}/profile", format="folded", by="node"))
        for node in NODES:
            self.assert_most(CRUNCHING, part_of(node, stacks))
        self.curl(path, "--request", "DELETE")

    def test_the_pod_network_gets_profiles_only_through_tls(self) -> None:
        in_shell(self.noted("kubectl .*ca.crt"))
        address = agent_on("node-2")["status"]["podIP"]
        curl = ("curl", "--silent", "--show-error", "--fail-with-body")
        self.assertIn("at_the_bottom", run(
            *curl, "--cacert", WORK / "ca.crt", "--user", f":{self.token}",
            "--connect-to", f"::{address}:",
            "https://everflame.profiling.svc:7979/api/v1/profile?format=folded"))
        with self.assertRaisesRegex(CommandError, "https://"):
            run(*curl, f"http://{address}:7979/metrics")

    def test_the_wire_shows_nothing_in_the_clear(self) -> None:
        self.assertEqual(self.nodes_in_history(), set(NODES))
        streams = traffic()[self.earlier_streams:]
        self.assertEqual({stream[:2] for stream in streams if stream}, {TLS_HANDSHAKE})
        for node in NODES:
            wire = (WORK / node / "traffic.pcap").read_bytes()
            for secret in self.token.encode(), base64.b64encode(f":{self.token}".encode()):
                self.assertFalse(secret in wire, f"the token crossed the network of {node}")
        print(f"\n  {len(streams)} streams of {sum(map(len, streams)):,} bytes", end=" ")


class AgentDown(Release):
    def test_a_query_names_the_agent_that_is_down(self) -> None:
        agent = agent_on("node-2")
        kubectl("set", "image", "-nprofiling", f"pod/{agent['metadata']['name']}",
                "agent=localhost/absent:test")
        soon(lambda: self.assertNotIn("running", agent_status("node-2")["state"]))
        soon(lambda: self.assertFalse(is_ready_endpoint(agent["status"]["podIP"])))
        self.assertEqual(self.nodes_in_history(), {"node-1"})
        self.assertEqual(json.loads(self.history("targets"))["missing_peers"],
                         [f"https://{agent['status']['podIP']}:7979"])


def is_ready_endpoint(address: str) -> bool:
    [listed] = kubectl_get("endpointslices", "-nprofiling",
                           "--selector=kubernetes.io/service-name=everflame")["items"]
    return any(each["conditions"]["ready"] for each in listed["endpoints"]
               if address in each["addresses"])


class Busy(Release):
    """The upgrade to `narrow` begins while a pod that has requested most of each node uses it all.

    The agent that was down is replaced first, so one agent starts meanwhile and the other runs.
    """
    values = {"security": {"capabilities": "narrow"}}
    period: dict[str, str]

    @classmethod
    def setUpClass(cls) -> None:
        # The pod first gives the guest the setting that `narrow` needs.
        script = "echo 2 >/proc/sys/kernel/perf_event_paranoid && exec /app/recursion $0 $1"
        hogs = [f"pod/hog-{node}" for node in NODES]
        cls.addClassCleanup(kubectl, "delete", *hogs)
        for node in NODES:
            start_pod(f"hog-{node}", node, {
                "command": ["sh", "-c", script, *SPIN], "securityContext": {"privileged": True},
                "resources": {"requests": {"cpu": "850m"}}})
        wait_for("condition=Ready", *hogs)
        cls.install()

    def test_no_probe_restarts_an_agent(self) -> None:
        start = time.time()
        probe = agent_on("node-1")["spec"]["containers"][0]["livenessProbe"]
        soon(lambda: self.assertTrue(agent_status("node-2").get("ready")))
        counts = {node: probe_counts(node) for node in NODES}
        print(f"\n  ready after {time.time() - start:.0f} s; probes: {counts}", end=" ")
        # Readiness is asked only after the startup probe, so that one did not wait for the start.
        self.assertIn("Readiness failed", counts["node-2"])
        time.sleep(max(0, start + probe["periodSeconds"] * (probe["failureThreshold"] + 1)
                       - time.time()))
        Busy.period = {"from": f"{start:.0f}", "to": f"{time.time():.0f}"}
        assert_no_restarts()


def probe_counts(node: str) -> dict[str, int]:
    metrics = kubectl("get", "--raw", f"/api/v1/nodes/{node}/proxy/metrics/probes")
    pattern = r'^prober_probe_total.*"profiling".*probe_type="(\w+)",result="(\w+)"} (\d+)'
    return {f"{kind} {result}": int(count)
            for kind, result, count in re.findall(pattern, metrics, re.M)}


class Narrow(Upgraded):
    earlier = Portable

    @classmethod
    def install(cls) -> None:
        cls.notes, cls.upgraded = Busy.notes, Busy.upgraded

    def test_the_history_shows_what_kept_the_node_busy(self) -> None:
        self.assert_most(f"^hog-node-1;{CRUNCHING}", self.stacks(
            '{node="node-1", pod!="", container!="native"}', by="pod", **Busy.period),
            of_at_least=30e6)

    def test_the_agent_lacks_sys_admin(self) -> None:
        [mask] = re.findall(r"CapBnd:\s(\w+)", in_agent("node-1", "cat", "/proc/self/status"))
        self.assertFalse(int(mask, 16) & CAP_SYS_ADMIN)


def load_tests(loader: unittest.TestLoader, *_: object) -> unittest.TestSuite:
    stages = (Released, Portable, AgentDown, Busy, Narrow)
    return unittest.TestSuite(map(loader.loadTestsFromTestCase, stages))


if __name__ == "__main__":
    unittest.main()

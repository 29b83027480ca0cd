"""Installs the chart on the node that `run` has booted, and uses it as its NOTES say."""
import json
import re
import subprocess
import unittest
from collections import Counter
from pathlib import Path
from urllib.parse import urlencode

from chart_support import CHART, PROJECT, Json, eventually, kubectl_get, run

AGENT = ("--namespace", "profiling", "daemonset/everflame")
PATIENCE = 900  # Seconds. An emulated CPU is slow.
VALUES = {
    "image": {"repository": "localhost/everflame", "tag": "test", "pullPolicy": "Never"},
    "config": {"pod_label": ["component"], "events": ["cpu", "offcpu", "alloc"]},
    # The pods keep the node's CPU busy, so the agent gets only what it requests.
    "resources": {"requests": {"cpu": "500m"}},
    "startupProbe": {"periodSeconds": 10, "timeoutSeconds": 10, "failureThreshold": PATIENCE // 10},
    "readinessProbe": {"timeoutSeconds": 60},
    "livenessProbe": {"timeoutSeconds": 60},
}


def noted(notes: str, start: str) -> str:
    [command] = re.findall(rf"^ +({start}.*)", notes, re.M)
    return command


def in_shell(*commands: str) -> str:
    return run("bash", "-ec", "\n".join([f"cd '{PROJECT}/build/node'", *commands]))


def on_node(name: str, command: str) -> str:
    """Runs a command in a privileged pod, and so in the guest."""
    run("kubectl", "run", name, "--image=localhost/workloads:test", "--restart=Never",
        "--privileged", '--overrides={"spec": {"hostPID": true}}', "--command", "--", "sh", "-c",
        command)
    run("kubectl", "wait", f"pod/{name}", "--for=jsonpath={.status.phase}=Succeeded",
        f"--timeout={PATIENCE}s")
    return run("kubectl", "logs", name)


def setUpModule() -> None:
    eventually(lambda: run("kubectl", "wait", "--for=condition=Ready", "node/node-1"), PATIENCE, 5)
    run("kubectl", "apply", "--filename", Path(__file__).with_name("pods.yaml"))


class Installed(unittest.TestCase):
    values: Json = {}
    notes: str
    token: str

    @classmethod
    def setUpClass(cls) -> None:
        cls.notes = run("helm", "upgrade", "--install", "everflame", CHART, "--values", "-",
                        "--namespace", "profiling", "--create-namespace",
                        text=json.dumps(VALUES | cls.values))
        in_shell(noted(cls.notes, "kubectl .* rollout") + f" --timeout={PATIENCE}s")
        cls.token = in_shell(noted(cls.notes, "TOKEN="), 'printf %s "$TOKEN"')
        tunnel = cls.enterClassContext(subprocess.Popen(
            noted(cls.notes, "kubectl .* port-forward").split(), stdout=subprocess.DEVNULL))
        cls.addClassCleanup(tunnel.kill)
        eventually(lambda: cls.get("/readyz"))

    @classmethod
    def get(cls, path: str, **query: str) -> str:
        return run("curl", "--silent", "--fail-with-body", "--user", f":{cls.token}",
                   f"http://127.0.0.1:7979{path}?{urlencode(query)}")

    def stacks(self, selector: str, **query: str) -> Counter[str]:
        """Those since this agent started, as the history also has its predecessor's."""
        [start] = re.findall(r"^process_start_time_seconds (\S+)", self.get("/metrics"), re.M)
        query = {"from": f"{float(start):.0f}", "format": "folded", "selector": selector} | query
        lines = (line.rpartition(" ") for line in self.get("/api/v1/profile", **query).splitlines())
        return Counter({stack: int(amount) for stack, _, amount in lines})

    def assert_mostly(self, pattern: str, selector: str, least: float = 0.8, **query: str) -> None:
        """Most of the selected time must be in stacks like the pattern, once start-up is past."""
        def check() -> None:
            stacks = self.stacks(selector, **query)
            self.assertGreater(stacks.total(), 2e6, selector)
            matching = sum(stacks[each] for each in stacks if re.search(pattern, each))
            self.assertGreater(matching, least * stacks.total(), stacks.most_common(5))
            print(f"{matching / stacks.total():.1%} of {stacks.total() / 1e6:.1f} s: {pattern}")

        eventually(check, PATIENCE, 10)

    def test_a_native_pod_has_its_labels_and_names(self) -> None:
        name = kubectl_get("pods", "--selector=app=cruncher")["items"][0]["metadata"]["name"]
        self.assert_mostly(
            f"^node-1;default;cruncher;cruncher;{name};native;worker;"
            "_start;.*;main;descend;descend;descend;at_the_bottom", '{process="recursion"}',
            by="node,namespace,workload,service_name,pod,container,component")

    def test_a_jvm_pod_has_its_labels_and_names(self) -> None:
        # The threads are short-lived, and starting and ending one is dear under emulation.
        self.assert_mostly(
            "^node-1;default;ledger;ledger;ledger-0;jvm;.*;java.lang.Thread.run;.*"
            "Heap.spinThroughCollections", '{runtime="jvm", thread="bystander"}', least=0.5,
            by="node,namespace,workload,service_name,pod,container")

    def test_the_nodes_own_services_have_names_and_no_pod(self) -> None:
        self.assert_mostly(";manager_loop;.*schedule", '{pid="1", pod=""}', type="offcpu")

    def test_a_pod_that_opted_out_is_absent(self) -> None:
        self.assertEqual(kubectl_get("pod/private")["status"]["phase"], "Running")
        self.assertFalse(self.stacks('{pod="private"}', type="wall"))

    def test_the_agent_has_not_restarted(self) -> None:
        [agent] = kubectl_get("pods", "--namespace=profiling")["items"]
        self.assertEqual(agent["status"]["containerStatuses"][0]["restartCount"], 0)
        print(*re.findall(r"^process_resident.*", self.get("/metrics"), re.M))


class Portable(Installed):
    """Debian's perf_event_paranoid of 3 is in force."""

    def test_app_armor_confines_other_pods_but_not_the_agent(self) -> None:
        profile = ("--", "cat", "/proc/self/attr/current")
        self.assertIn("(enforce)", run("kubectl", "exec", "ledger-0", *profile))
        self.assertEqual(run("kubectl", "exec", *AGENT, *profile), "unconfined\n")

    def test_the_image_has_no_compiler(self) -> None:
        packages = run("kubectl", "exec", *AGENT, "--", "dpkg-query", "--show")
        self.assertIn("libbpf1", packages)
        self.assertNotRegex(packages, r"(?m)llvm|clang|^binutils|^(gcc|cpp)(-\d+)?\s")

    def test_the_commands_of_the_notes_work(self) -> None:
        self.assert_mostly("at_the_bottom", '{workload="cruncher"}')
        in_shell(noted(self.notes, "TOKEN="), noted(self.notes, "curl"))
        self.assertIn("<html", (PROJECT / "build/node/cluster.html").read_text())
        print(in_shell(noted(self.notes, "kubectl .* exec")))

    def test_the_headless_service_lists_the_agent(self) -> None:
        [agent] = kubectl_get("pods", "--namespace=profiling")["items"]
        [peers] = kubectl_get("endpointslices", "--namespace=profiling",
                              "--selector=kubernetes.io/service-name=everflame-peers")["items"]
        self.assertEqual(peers["endpoints"][0]["addresses"], [agent["status"]["podIP"]])

    def test_uprobes_see_allocation(self) -> None:
        eventually(lambda: self.assertTrue(self.stacks('{pod="ledger-0"}', type="alloc")), 300, 10)

    def test_a_cpu_limit_shows_as_the_run_queue(self) -> None:
        self.assert_mostly("^runqueue;", '{container="native"}', type="offcpu", by="state")

    def test_pod_starts_are_timed(self) -> None:
        run("kubectl", "run", "late", "--image=localhost/workloads:test")
        pattern = r'pod_phase_seconds_count\{(?=.*workload="late")(?=.*phase="total").*\} 1\n'
        eventually(lambda: self.assertRegex(self.get("/metrics"), pattern), 300, 5)


class Narrow(Installed):
    """An upgrade of the same release."""
    values = {"security": {"capabilities": "narrow"}}

    @classmethod
    def setUpClass(cls) -> None:
        on_node("sysctl", "echo 2 >/proc/sys/kernel/perf_event_paranoid")
        super().setUpClass()

    def test_the_token_and_the_history_outlive_the_upgrade(self) -> None:
        self.assertEqual(self.token, Portable.token)
        self.assertTrue(self.stacks('{pod="ledger-0"}', type="alloc", **{"from": "now-2h"}))


def load_tests(loader: unittest.TestLoader, *_: object) -> unittest.TestSuite:
    return unittest.TestSuite(map(loader.loadTestsFromTestCase, (Portable, Narrow)))


if __name__ == "__main__":
    unittest.main()

"""A release of the chart on the nodes that `run` has booted, used as its NOTES say."""
import json
import re
import subprocess
import time
import unittest
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Callable, TypeVar
from urllib.parse import urlencode

from chart_support import CHART, PROJECT, Json, eventually, kubectl_get, run

T = TypeVar("T")

WORK = PROJECT / "build/node"
NODES = ("node-1", "node-2")
PORT = 17979
PATIENCE = 600  # Seconds. An emulated CPU is slow.
# Resources and probes are the chart's own.
VALUES = {
    "image": {"repository": "localhost/everflame", "tag": "test"},
    "config": {"pod_label": ["component"], "events": ["cpu", "offcpu", "alloc"]},
}


def soon(attempt: Callable[[], T]) -> T:
    """For what the next windows will show. Asking more often would only slow the nodes down."""
    return eventually(attempt, PATIENCE, 5)


def kubectl(*arguments: str | Path, text: str = "") -> str:
    return run("kubectl", *arguments, text=text)


def wait_for(condition: str, *what: str) -> None:
    kubectl("wait", f"--for={condition}", f"--timeout={PATIENCE}s", *what)


def in_shell(*commands: str) -> str:
    return run("bash", "-ec", "\n".join([f"cd '{WORK}'", *commands]))


@contextmanager
def forwarding(command: str) -> Iterator[None]:
    with subprocess.Popen(command.split(), stdout=subprocess.PIPE, text=True) as tunnel:
        try:
            assert tunnel.stdout and tunnel.stdout.readline().startswith("Forwarding"), command
            yield
        finally:
            tunnel.kill()


def agent_on(node: str) -> Json:
    pods = kubectl_get("pods", "-nprofiling", f"--field-selector=spec.nodeName={node}")["items"]
    assert len(pods) == 1, f"{node} has {len(pods)} agents"
    return pods[0]


def agent_status(node: str) -> Json:
    return agent_on(node)["status"].get("containerStatuses", [{}])[0]


def start_pod(name: str, node: str, container: Json, metadata: Json = {}) -> None:
    kubectl("create", "--filename=-", text=json.dumps({
        "apiVersion": "v1", "kind": "Pod", "metadata": {"name": name} | metadata,
        "spec": {"nodeName": node, "restartPolicy": "Never", "terminationGracePeriodSeconds": 1,
                 "containers": [{"name": "main", "image": "localhost/workloads:test"} | container]},
    }))


def in_agent(node: str, *command: str) -> str:
    return kubectl("exec", "-nprofiling", agent_on(node)["metadata"]["name"], "--", *command)


def parse_folded(text: str) -> Counter[str]:
    lines = (line.rpartition(" ") for line in text.splitlines())
    return Counter({stack: int(amount) for stack, _, amount in lines})


def part_of(node: str, stacks: Counter[str]) -> Counter[str]:
    return Counter({each: stacks[each] for each in stacks if each.startswith(f"{node};")})


class Release(unittest.TestCase):
    """Installs or upgrades the release, and asks the agent of node-1 through a forwarded port."""
    chart = CHART
    values: Json = {}
    notes: str
    token: str
    upgraded: str  # When Helm was called.
    since: str  # When the younger agent started. The history before that is another agent's too.

    @classmethod
    def setUpClass(cls) -> None:
        cls.install()
        cls.connect()

    @classmethod
    def install(cls) -> None:
        cls.upgraded = f"{time.time():.0f}"
        cls.notes = run("helm", "upgrade", "--install", "everflame", cls.chart, "--values", "-",
                        "--namespace", "profiling", "--create-namespace",
                        text=json.dumps(VALUES | cls.values))

    @classmethod
    def connect(cls) -> None:
        in_shell(cls.noted("kubectl .* rollout") + f" --timeout={PATIENCE}s")
        cls.token = in_shell(cls.noted("TOKEN="), 'printf %s "$TOKEN"')
        cls.since = max(agent_status(node)["state"]["running"]["startedAt"] for node in NODES)
        pod = agent_on("node-1")["metadata"]["name"]
        cls.enterClassContext(forwarding(f"kubectl -nprofiling port-forward {pod} {PORT}:7979"))

    @classmethod
    def noted(cls, start: str) -> str:
        [command] = re.findall(rf"^ +({start}.*)", cls.notes, re.M)
        return command

    def curl(self, path: str, *options: str) -> str:
        return run("curl", "--silent", "--show-error", "--fail-with-body", "--user",
                   f":{self.token}", *options, f"http://127.0.0.1:{PORT}{path}")

    def get(self, path: str, **query: str) -> str:
        return self.curl(f"{path}?{urlencode(query)}")

    def history(self, route: str, **query: str) -> str:
        return self.get(f"/api/v1/{route}", **{"from": self.since} | query)

    def stacks(self, selector: str, **query: str) -> Counter[str]:
        return parse_folded(self.history("profile", format="folded", selector=selector, **query))

    def nodes_in_history(self, **query: str) -> set[str]:
        return {stack.partition(";")[0] for stack in self.stacks('{pid="1"}', type="wall",
                                                                 by="node", **query)}

    def await_history_until_now(self) -> None:
        now = f"{time.time() + 1:.0f}"
        soon(lambda: self.assertEqual(self.nodes_in_history(**{"from": now}), set(NODES)))

    def assert_most(self, pattern: str, stacks: Counter[str], of_at_least: float = 1) -> None:
        self.assertGreaterEqual(stacks.total(), of_at_least, pattern)
        matching = sum(stacks[each] for each in stacks if re.search(pattern, each))
        self.assertGreater(matching, 0.8 * stacks.total(), stacks.most_common(5))
        print(f"\n  {matching / stacks.total():.1%} of {stacks.total():,}: {pattern}", end=" ")

    def assert_mostly(self, pattern: str, selector: str, **query: str) -> None:
        """Most of at least 2 s must be in stacks like the pattern, once start-up is past."""
        soon(lambda: self.assert_most(pattern, self.stacks(selector, **query), of_at_least=2e6))

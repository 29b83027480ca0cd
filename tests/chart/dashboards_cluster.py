"""A real agent that labels two pods' processes, scraped by a real Prometheus as the chart asks.

There is no kubelet: the test writes the pods' status, and makes their cgroups.
"""
import json
import os
import re
import secrets
import socket
import subprocess
import threading
from datetime import datetime, timedelta
from http.server import BaseHTTPRequestHandler, HTTPServer
from itertools import accumulate
from pathlib import Path
from typing import Any, Sequence
from urllib.parse import urlencode
from urllib.request import ProxyHandler, Request, build_opener

from chart_support import BUILD, TOOLS, Json, WithControlPlane, eventually, find, render, run

NODE = "node-1.example"
TOKEN = secrets.token_hex(16)
WORKLOADS = BUILD / "tests/workloads"
LEDGER = (f"{TOOLS}/jdk17/bin/java -Xmx64m -cp {WORKLOADS}/java Heap "
          "$(yes allocate collect | head -n 500) & "
          f"while :; do for state in lock disk runqueue; do {WORKLOADS}/wait_states $state; done; "
          "done")
CRUNCHER = f"while :; do {WORKLOADS}/recursion 3 50; sleep 0.3; done"
PODS = ("shop", "ledger.v2", LEDGER), ("batch", "cruncher", CRUNCHER)


class WillingStore(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        self.rfile.read(int(self.headers["Content-Length"]))
        self.send_response_only(200)
        self.end_headers()


def free_address() -> str:
    with socket.create_server(("127.0.0.1", 0)) as server:
        return f"127.0.0.1:{server.getsockname()[1]}"


def fetch(request: Request | str) -> Any:
    with build_opener(ProxyHandler({})).open(request, timeout=60) as response:
        return json.load(response)


def scrape_config(address: str) -> Json:
    """What the Prometheus Operator makes of the PodMonitor: its own labels, then our rules."""
    monitor = find(render({"podMonitor": {"enabled": True}}), "PodMonitor")
    [endpoint] = monitor["spec"]["podMetricsEndpoints"]
    secret = endpoint["authorization"]["credentials"]
    labels = {"namespace": "profiling", "pod": "everflame-x7k2p", "container": "agent",
              "__meta_kubernetes_pod_node_name": NODE}
    down = {"__meta_kubernetes_pod_node_name": "node-without-agent"}
    return {
        "job_name": "profiling/everflame", "scrape_interval": "500ms",
        "honor_labels": endpoint["honorLabels"],
        "authorization": {"credentials_file": f"{secret['name']}.{secret['key']}"},
        "static_configs": [{"targets": [address], "labels": labels},
                           {"targets": [free_address()], "labels": labels | down}],
        "relabel_configs": [{re.sub("(?=[A-Z])", "_", key).lower(): value
                             for key, value in rule.items()} for rule in endpoint["relabelings"]],
    }


def start_pod(namespace: str, name: str, node: str = NODE, owner: str = "",
              phase_seconds: Sequence[int] = (1, 1, 1, 1, 1)) -> str:
    """Makes a pod that is ready, and returns its container's cgroup."""
    run("kubectl", "apply", "-f", "-", text=json.dumps(
        {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": namespace}}))
    owners = [{"apiVersion": "apps/v1", "kind": "StatefulSet", "name": owner, "uid": owner,
               "controller": True}] if owner else []
    pod = json.loads(run("kubectl", "create", "-o", "json", "-f", "-", text=json.dumps({
        "apiVersion": "v1", "kind": "Pod",
        "metadata": {"namespace": namespace, "name": name, "ownerReferences": owners},
        "spec": {"nodeName": node, "containers": [{"name": "app", "image": "app"}]}})))
    created = datetime.fromisoformat(pod["metadata"]["creationTimestamp"])
    times = [(created + timedelta(seconds=each)).isoformat()
             for each in accumulate(phase_seconds, initial=0)]
    steps = {"PodScheduled": 1, "Initialized": 3, "ContainersReady": 4, "Ready": 5}
    container = secrets.token_hex(32)
    pod["status"] |= {
        "phase": "Running", "startTime": times[2],
        "conditions": [{"type": kind, "status": "True", "lastTransitionTime": times[step]}
                       for kind, step in steps.items()],
        "containerStatuses": [{"name": "app", "containerID": f"containerd://{container}"}]}
    run("kubectl", "replace", "--subresource=status", "-f", "-", text=json.dumps(pod))
    return f"pod{pod['metadata']['uid']}/{container}"


def remove_cgroups(root: Path) -> None:
    """Also their twins in other hierarchies."""
    for mount in run("findmnt", "-nl", "-t", "cgroup,cgroup2", "-o", "TARGET").splitlines():
        for folder, _, _ in os.walk(Path(mount, root.name), topdown=False):
            eventually(lambda: os.rmdir(folder), pause=0.05)


def limit_cpu(cgroup: Path, cores: float) -> Path:
    """Returns the cgroup that has the quota: a twin of this one, where version 1 limits CPUs."""
    mount = Path(run("findmnt", "-nf", "-t", "cgroup2", "-o", "TARGET").strip())
    relative = cgroup.relative_to(mount)
    quota = str(round(cores * 100_000))
    if "cpu" in (mount / "cgroup.controllers").read_text().split():
        for parent in reversed(relative.parents):
            (mount / parent / "cgroup.subtree_control").write_text("+cpu")
        (cgroup / "cpu.max").write_text(quota)
        return cgroup
    mount = Path(run("findmnt", "-nf", "-t", "cgroup", "-O", "cpu", "-o", "TARGET").strip())
    (mount / relative).mkdir(parents=True)
    (mount / relative / "cpu.cfs_quota_us").write_text(quota)
    return mount / relative


class LocalServers(WithControlPlane):
    api_flags = ("--disable-admission-plugins=ServiceAccount",)
    agent: str
    prometheus: str

    @classmethod
    def launch(cls, *command: str | Path) -> "subprocess.Popen[str]":
        process = cls.enterClassContext(subprocess.Popen(
            command, cwd=cls.scratch, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, text=True))
        cls.addClassCleanup(process.kill)
        return process


class ProfiledCluster(LocalServers):
    @classmethod
    def setUpClass(cls) -> None:
        super().setUpClass()
        cls.agent, cls.prometheus = free_address(), free_address()
        (cls.scratch / "everflame.token").write_text(TOKEN)  # The chart's Secret, and its key.
        config = cls.scratch / "prometheus.json"
        config.write_text(json.dumps({"scrape_configs": [scrape_config(cls.agent)]}))
        cls.launch("prometheus", f"--config.file={config}", "--storage.tsdb.path=tsdb",
                   f"--web.listen-address={cls.prometheus}", "--log.level=warn")
        store = HTTPServer(("127.0.0.1", 0), WillingStore)
        threading.Thread(target=store.serve_forever, daemon=True).start()

        mount = run("findmnt", "-nf", "-t", "cgroup2", "-o", "TARGET").strip()
        cgroups = Path(mount, f"everflame-dashboards-{os.getpid()}")
        cls.addClassCleanup(remove_cgroups, cgroups)
        shell = cls.launch("unshare", "--pid", "--fork", "--mount-proc", "--kill-child", "bash")
        print(f"everflame agent --listen {cls.agent} --node-name {NODE} --window 1s -F 49 "
              "--kubeconfig api/kubeconfig --data-dir history -e cpu,offcpu,alloc "
              "--token-file everflame.token --exclude '{process=\"everflame\"}' "
              f"--pyroscope http://127.0.0.1:{store.server_port} &", file=shell.stdin, flush=True)
        eventually(lambda: cls.ask_agent("ProfileTypes", {}), pause=0.1)
        for namespace, name, script in PODS:
            cgroup = cgroups / start_pod(namespace, name)
            cgroup.mkdir(parents=True)
            limited = limit_cpu(cgroup, 0.5)
            print(f"(echo 0 >{cgroup}/cgroup.procs; echo 0 >{limited}/cgroup.procs; "
                  f"exec nice bash -c '{script}') &", file=shell.stdin, flush=True)

    @classmethod
    def ask_agent(cls, method: str, request: Json) -> Json:
        return fetch(Request(f"http://{cls.agent}/querier.v1.QuerierService/{method}",
                             json.dumps(request).encode(),
                             {"Content-Type": "application/json",
                              "Authorization": f"Bearer {TOKEN}"}))

    @classmethod
    def ask_prometheus(cls, route: str, **query: object) -> Any:
        return fetch(f"http://{cls.prometheus}/api/v1/{route}?{urlencode(query)}")["data"]

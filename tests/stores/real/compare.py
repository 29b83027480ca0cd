"""Has one agent push known amounts of work to the real stores, and compares what they give back."""

import collections
import json
import os
import pathlib
import re
import shutil
import signal
import subprocess
import sys
import time

from servers import HOST, REFUSED_SERVICE, Collector, Parca, Pyroscope, Query, Route, Server
from servers import await_condition, fetch

TOLERANCE = 0.02
LONGEST_PROFILE_SECONDS = 15
AGENT = f"{HOST}:9470"
# By the name that a workload reports it under: the event, the state, and a function that it is
# below. A service's CPU time is measured exactly, but only sampled for each of its functions.
MEASURES = {
    "cpu": ("cpu", "", ""),
    "sleep": ("offcpu", "sleep", "wait_asleep"),
    "lock": ("offcpu", "lock", "wait_on_lock"),
    "pipe": ("offcpu", "pipe", "wait_on_pipe"),
    "alloc": ("alloc", "", "allocateSteadily"),
}
Truth = dict[tuple[str, str], float]  # By service and measure.


def stored(route: Route, service: str, measure: str, start: float) -> float:
    event, state, function = MEASURES[measure]
    samples = route.read(Query(event, service, state, start, time.time()))
    total = sum(value for stack, value in samples if function in ";".join(stack))
    return total if event == "alloc" else total / 1e9


def all_servers() -> list[Server]:
    programs = os.environ
    return [
        Pyroscope(programs["PYROSCOPE"], 4040, v1=False),
        Pyroscope(programs["PYROSCOPE"], 4050, v1=True),
        Parca(programs["PARCA"], 7070, "http"),
        Parca(programs["PARCA"], 7080, "grpc"),
        Collector(programs["OTLP_RECEIVER"], 4310, "http"),
        Collector(programs["OTLP_RECEIVER"], 4320, "grpc"),
    ]


class Comparison:
    def __init__(self, servers: list[Server]) -> None:
        self.servers = servers
        self.routes = [route for server in self.servers for route in server.routes()]
        self.began = self.phase_start = self.work_end = time.time()
        self.all_truth: Truth = collections.defaultdict(float)
        self.worst: dict[str, float] = collections.defaultdict(float)
        self.failures = 0
        self.checks = 0

    def start_stores(self) -> None:
        for server in self.servers:
            server.start()
        for server in self.servers:
            server.await_ready()

    def stop_stores(self) -> None:
        for server in self.servers:
            server.stop()
        for server in self.servers:
            server.process.wait(300)

    def signal_stores(self, number: int) -> None:
        for server in self.servers:
            server.process.send_signal(number)

    def agent_config(self) -> dict[str, object]:
        config = collections.defaultdict(list)
        for route in self.routes:
            config[route.option].append(route.settings)
        return dict(config)

    def start_agent(self) -> None:
        pathlib.Path("agent.yaml").write_text(json.dumps(self.agent_config()))
        command = [os.environ["EVERFLAME"], "agent", "--config=agent.yaml", "--data-dir=data"]
        with open("agent.log", "ab") as log:
            self.agent = subprocess.Popen(
                [*command, "-e", "cpu,offcpu,alloc", "--listen", AGENT], stderr=log
            )
        await_condition(lambda: fetch(f"http://{AGENT}/readyz"), "the agent")
        # By then it has found the JVM, and set its probes.
        await_condition(lambda: self.metric("everflame_jvm_heap"), "the agent to see the JVM")

    def start_jvm(self) -> None:
        # The last buffer of each round is counted ahead, so it must be a small part of the round.
        options = ["-Xmx256m", "-XX:TLABSize=2m", "-XX:-ResizeTLAB", "-XX:+UseSerialGC"]
        self.jvm = subprocess.Popen(
            [os.environ["JAVA"], *options, "-cp", f"{os.environ['WORKLOADS']}/java", "Allocator"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            bufsize=0,
        )

    def metric(self, prefix: str) -> float:
        page = fetch(f"http://{AGENT}/metrics").decode()
        return sum(map(float, re.findall(rf"^{prefix}.* (\S+)$", page, re.MULTILINE)))

    def work(self, *services: str) -> Truth:
        """Returns when the agent has closed the last profile that has any of it."""
        assert self.jvm.stdin and self.jvm.stdout
        self.phase_start = self.work_end
        self.jvm.stdin.write(b"\n")
        jobs = {
            service: subprocess.Popen(
                [shutil.copy(f"{os.environ['WORKLOADS']}/ledger", f"./{service}")],
                stdout=subprocess.PIPE,
            )
            for service in ("ledger", *services)
        }
        reports = {service: job.communicate()[0] for service, job in jobs.items()}
        reports["Allocator"] = self.jvm.stdout.readline()
        self.work_end = time.time()
        truth = {
            (service, measure): float(value)
            for service, report in reports.items()
            for measure, value in map(str.split, report.decode().splitlines())
        }
        for key, value in truth.items():
            self.all_truth[key] += value
        time.sleep(LONGEST_PROFILE_SECONDS + 3)
        return truth

    def drain(self) -> None:
        await_condition(lambda: self.metric("everflame_export_queue_bytes") == 0, "empty queues")

    def expect(self, holds: bool, text: str) -> None:
        print(f"  {text}{'' if holds else '  FAILED'}", flush=True)
        self.checks += 1
        self.failures += not holds

    def judge(self, title: str, truth: Truth, start: float, routes: list[Route]) -> None:
        print(f"{title:34}" + "".join(f"{measure:>9}" for _, measure in truth))
        for route in routes:
            errors = [stored(route, *key, start) / value - 1 for key, value in truth.items()]
            worst = max(abs(error) for error in errors)
            self.worst[route.name] = max(self.worst[route.name], worst)
            cells = "".join(f"{error:+9.2%}" for error in errors)
            self.expect(worst <= TOLERANCE, f"{route.name:32}{cells}")

    def settle(self, title: str, truth: Truth) -> None:
        self.drain()
        self.judge(title, truth, self.phase_start, self.routes)

    def refusal(self) -> None:
        for server in self.servers:
            server.refuse(True)
        time.sleep(3)
        truth = self.work(REFUSED_SERVICE)
        time.sleep(LONGEST_PROFILE_SECONDS)  # Retries must neither double nor hold up the others.
        refused = {key: truth.pop(key) for key in list(truth) if key[0] == REFUSED_SERVICE}
        self.judge("Beside a refused series", truth, self.phase_start, self.routes)
        for route in self.routes:
            if not route.name.startswith("parca"):  # It has no limit that refuses a series.
                absent = stored(route, REFUSED_SERVICE, "cpu", self.phase_start) == 0
                self.expect(absent, f"{route.name} has refused it")
        for server in self.servers:
            server.refuse(False)
        self.drain()
        lenient = [route for route in self.routes if not route.name.startswith("collector")]
        self.judge("That series, once it is allowed", refused, self.phase_start, lenient)
        for key in refused:
            del self.all_truth[key]

    def outage(self, title: str, agent_signal: int | None) -> None:
        self.stop_stores()
        truth = self.work()
        if agent_signal:
            self.agent.send_signal(agent_signal)
            self.agent.wait(60)
            self.start_agent()
        self.start_stores()
        self.settle(title, truth)

    def hang(self) -> None:
        self.signal_stores(signal.SIGSTOP)
        truth = self.work()
        time.sleep(30)
        self.signal_stores(signal.SIGCONT)
        self.settle("The stores hang", truth)

    def steps(self, start: float) -> None:
        print("A process that only sleeps, in steps of 15 s")
        for server in self.servers:
            if isinstance(server, Pyroscope):
                points = server.graph("sleeper", start, 15)
                is_flat = len(points) >= 8 and all(abs(p / 15 - 1) <= TOLERANCE for p in points)
                self.expect(is_flat, f"{server.name:32}{min(points):9.2f} to {max(points):.2f} s")

    def run(self) -> None:
        self.start_stores()
        self.start_jvm()
        subprocess.Popen([shutil.copy("/bin/sleep", "./sleeper"), "1d"])
        self.start_agent()
        first_step = time.time() + 20  # Away from the moments at which profiles begin.
        self.settle("Undisturbed", self.work())
        self.refusal()
        self.hang()
        self.steps(first_step)
        self.outage("The stores restart", None)
        self.outage("SIGTERM during an outage", signal.SIGTERM)
        self.outage("SIGKILL during an outage", signal.SIGKILL)
        self.judge("The whole run", self.all_truth, self.began, self.routes)
        print("The largest error", *(f"  {n:32}{e:9.2%}" for n, e in self.worst.items()), sep="\n")
        print(f"{self.checks - self.failures} passed, {self.failures} failed")


if __name__ == "__main__":
    comparison = Comparison(all_servers())
    comparison.run()
    sys.exit(comparison.failures != 0)

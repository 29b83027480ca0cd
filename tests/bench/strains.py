"""What the ceiling and the soak share: an agent to question, cgroups for it, and loads."""

import contextlib
import http.client
import json
import os
import pathlib
import re
import subprocess
import sys
import time
import urllib.parse

import agents
import profilers

BUILD = profilers.BUILD
ENVIRONMENT = profilers.ENVIRONMENT
SMALL_JAVA = ["java", "-Xmx24m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1",
              "-cp", f"{BUILD}/tests/workloads/java"]


def enter_own_namespaces():
    if os.getpid() != 1:
        os.execvp("unshare", [*agents.OWN_NAMESPACE, sys.executable, *sys.argv])
    # Perf maps and JVMs name their files in /tmp by PIDs that mean nothing outside.
    subprocess.run([profilers.PROJECT / "tests/integration/support/cover-folder", "/tmp"],
                   env=ENVIRONMENT, check=True)


@contextlib.contextmanager
def background(command, directory, log_name="log"):
    with open(directory / log_name, "a", encoding="utf-8") as log, subprocess.Popen(
        command, cwd=directory, env=ENVIRONMENT, stdout=log, stderr=log, process_group=0
    ) as process:
        try:
            yield process
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, 9)


@contextlib.contextmanager
def cgroup(controller, version_1_settings, version_2_settings):
    """Gives the file through which a process joins it."""
    own = re.search(rf"^\d+:(?:.*,)?{controller}(?:,.*)?:(.*)$",
                    pathlib.Path("/proc/self/cgroup").read_text(), re.MULTILINE)
    # Version 2 gives no controller to the children of a cgroup that has processes.
    parent = pathlib.Path(f"/sys/fs/cgroup/{controller}{own[1]}" if own else "/sys/fs/cgroup")
    path = parent / f"everflame-bench-{time.time_ns()}"
    path.mkdir()
    try:
        for name, value in (version_1_settings if own else version_2_settings).items():
            (path / name).write_text(str(value))
        yield path / "cgroup.procs"
    finally:
        path.rmdir()


class Agent(agents.Agent):
    def request(self, method, path, body=None):
        """The status and the answer."""
        with contextlib.closing(http.client.HTTPConnection(self.address, timeout=120)) as link:
            link.request(method, path, body and json.dumps(body),
                         {"Content-Type": "application/json"})
            try:
                response = link.getresponse()
            except TimeoutError:
                sys.exit(f"{method} {path} got no answer")
            return response.status, response.read()

    def history(self, route, **parameters):
        """Waits while the agent has no memory for the question."""
        path = f"/api/v1/{route}?" + urllib.parse.urlencode({"from": "now-1h", **parameters})
        for _ in range(120):
            status, answer = self.request("GET", path)
            if status != 429:
                break
            time.sleep(0.5)
        if status != 200:
            sys.exit(f"{path}: {status} {answer}")
        return answer.decode(errors="replace")

    def await_frame(self, process, frame):
        """Returns whether it appears in the history within seven minutes."""
        end = time.monotonic() + 420
        while time.monotonic() < end:
            if frame in self.history("profile", format="folded",
                                     selector=f'{{process="{process}"}}'):
                return True
            time.sleep(3)
        return False

    def share(self, process, frame, sample_type="cpu"):
        """The part of these processes' total whose stacks are whole and have such a frame."""
        folded = self.history("profile", format="folded", type=sample_type,
                              selector=f'{{process="{process}"}}')
        lines = [line.rsplit(" ", 1) for line in folded.splitlines()]
        good = sum(int(value) for stack, value in lines
                   if re.search(frame, stack) and not re.match(r"\[(truncated|no stack)]", stack))
        return good / max(1, sum(int(value) for _, value in lines))

    def nonzero(self, metric):
        """A labelled counter's series, as text."""
        found = re.findall(rf'^{metric}{{\w+="(\w+)"}} (\S+)$', self.get("/metrics").decode(),
                           re.MULTILINE)
        return ", ".join(f"{key} {float(count):.0f}" for key, count in found if float(count))

    def accounts_for_samples(self):
        """Whether those taken so far are soon reported or counted as lost, and never more."""
        names = [f"everflame_{name}_total"
                 for name in ("samples_taken", "samples", "samples_lost", "excluded_stacks")]
        so_far = self.counters(*names)[0]
        for _ in range(120):
            taken, *fates = self.counters(*names)
            if sum(fates) >= so_far:
                return sum(fates) <= taken
            time.sleep(0.5)
        return False

    def capture(self, seconds):
        """Returns whether it was taken."""
        status, answer = self.request("POST", "/api/v1/captures",
                                      {"duration": seconds, "frequency": 999})
        if status != 202:
            return False
        path = "/api/v1/captures/" + json.loads(answer)["id"]
        while (status := self.request("GET", path + "/profile")[0]) == 409:
            time.sleep(0.5)
            if b'"failed"' in self.get(path):
                break
        self.request("DELETE", path)
        return status == 200


@contextlib.contextmanager
def agent(directory, options, cgroup_procs=None):
    command = ["everflame", "agent", "--listen", "127.0.0.1:0", "--data-dir", "data", *options]
    if cgroup_procs:
        command = ["sh", "-c", 'echo $$ >"$0" && exec "$@"', cgroup_procs, *command]
    log = directory / "agent.log"
    with background(command, directory, log.name) as process:
        try:
            while not (found := re.search(r"listening on http://([\d.:]+)\D", log.read_text())):
                if process.poll() is not None:
                    sys.exit("the agent did not start")
                time.sleep(0.05)
            yield Agent(process.pid, found[1])
            process.terminate()
            if process.wait() != 0:
                sys.exit(f"the agent ended with {process.returncode}")
        except BaseException:
            print(log.read_text(), file=sys.stderr)
            raise

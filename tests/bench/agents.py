"""Starts the agent and other long-lived programs, and reads what the agent costs."""

import contextlib
import dataclasses
import http.client
import pathlib
import re
import subprocess
import sys
import tempfile
import time

import profilers

# The agent then sees, and outlives, nothing but the benchmark.
OWN_NAMESPACE = ["unshare", "--pid", "--fork", "--mount-proc", "--kill-child"]
MIB = 1 << 20


@contextlib.contextmanager
def running(command, ready, directory):
    """Gives the process and the first match of `ready` in its output."""
    with tempfile.NamedTemporaryFile() as log, subprocess.Popen(
        command, cwd=directory, env=profilers.ENVIRONMENT, stdout=log, stderr=log
    ) as process:
        try:
            output = pathlib.Path(log.name)
            while not (found := re.search(ready, text := output.read_text(errors="replace"))):
                if process.poll() is not None:
                    sys.exit(f"{command[0]} ended early:\n{text}")
                time.sleep(0.005)
            yield process, found
        finally:
            process.terminate()


def cpu_seconds(pid):
    """Of all of a process's threads, living or not, to the nanosecond."""
    return time.clock_gettime(~pid << 3 | 2)


@dataclasses.dataclass
class Agent:
    pid: int
    address: str

    def get(self, path):
        with contextlib.closing(http.client.HTTPConnection(self.address)) as connection:
            connection.request("GET", path)
            return connection.getresponse().read()

    def counters(self, *names):
        """Each metric's sum over its labels."""
        text = self.get("/metrics").decode()
        return [sum(map(float, re.findall(rf"^{name}\b.* (\S+)$", text, re.MULTILINE)))
                for name in names]

    def peak_bytes(self):
        """Peak resident memory plus BPF maps. A map's pages that are mapped count once."""
        process = pathlib.Path(f"/proc/{self.pid}")
        peak = re.findall(r"VmHWM:\s*(\d+)", (process / "status").read_text())
        mapped = re.findall(r"anon_inode:bpf-map\n(?:.*\n)*?Rss:\s*(\d+)",
                            (process / "smaps").read_text())
        maps = {}
        for descriptor in (process / "fdinfo").iterdir():
            with contextlib.suppress(OSError):
                if found := re.search(r"memlock:\s*(\d+)\nmap_id:\s*(\d+)", descriptor.read_text()):
                    maps[found[2]] = int(found[1])
        return 1024 * (int(peak[0]) - sum(map(int, mapped))) + sum(maps.values())


@contextlib.contextmanager
def agent(directory, *options):
    command = ["everflame", "agent", "--listen", "127.0.0.1:0", *options]
    with running(command, r"listening on http://([\d.:]+)\D", directory) as (process, found):
        yield Agent(process.pid, found[1])

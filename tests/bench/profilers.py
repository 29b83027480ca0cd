"""Runs one command under Everflame or perf, and reads back the stacks."""

import collections
import dataclasses
import os
import pathlib
import re
import resource
import subprocess

PROJECT = pathlib.Path(__file__).resolve().parents[2]
BUILD = PROJECT / "build"
# Another build's binary can be measured on this build's workloads.
EVERFLAME = pathlib.Path(os.environ.get("EVERFLAME") or BUILD / "everflame").absolute()
if EVERFLAME.name != "everflame" or not EVERFLAME.is_file():
    raise SystemExit(f"{EVERFLAME} must be an existing program named everflame")
CACHE = pathlib.Path(os.environ.get("XDG_CACHE_HOME") or pathlib.Path.home() / ".cache")
TOOLS = pathlib.Path(os.environ.get("EVERFLAME_TOOLS") or CACHE / "everflame-tools")
PATH = f"{EVERFLAME.parent}:{BUILD}/tests/workloads:{TOOLS}/bin:{os.environ['PATH']}"
os.environ.pop("SUDO_UID", None)  # The scratch folders are root's, under sudo too.
ENVIRONMENT = {**os.environ, "PATH": PATH, "SPARK_LOCAL_IP": "127.0.0.1"}

# perf often stops a frame short of the entry point, in the C library, and that counts too.
THREAD_ROOT = re.compile(
    r"_start|_dl_start_user|_*(GI_+)?clone3?|__libc_start_(call_)?main.*|start_thread"
    r"|runtime\.(goexit|mstart|rt0_go|clone|mcall|morestack)(\.abi0)?"
)


@dataclasses.dataclass
class Run:
    stacks: collections.Counter  # Samples by stack, outermost frame first.
    cpu_seconds: float  # Of the profiler, the command and their children.


def reaches_root(frames):
    # A stripped program's _start has no name, and perf may add a frame beyond the root.
    return "[truncated]" not in frames and any(map(THREAD_ROOT.fullmatch, frames[:3]))


def run(command, directory):
    result = subprocess.run(
        command, cwd=directory, env=ENVIRONMENT, capture_output=True,
        stdin=subprocess.DEVNULL, encoding="utf-8", errors="replace", check=False,
    )
    if result.returncode != 0:
        raise SystemExit(f"{' '.join(command)} failed:\n{result.stderr}")
    return result.stdout


def children_cpu_seconds():
    tree = resource.getrusage(resource.RUSAGE_CHILDREN)
    return tree.ru_utime + tree.ru_stime


def timed(commands, directory):
    """The CPU seconds that the commands took."""
    before = children_cpu_seconds()
    outputs = [run(command, directory) for command in commands]
    used = children_cpu_seconds() - before
    # A workload that writes a perf map reports its pid.
    for pid in re.findall(r"^pid (\d+)$", outputs[0], re.MULTILINE):
        pathlib.Path(f"/tmp/perf-{pid}.map").unlink(missing_ok=True)
    return used


def everflame(command, hertz, directory):
    record = ["everflame", "record", "-e", "cpu", "-F", str(hertz), "-o", "out.pb.gz", "--"]
    used = timed([record + command], directory)
    traces = run(["pprof", "-symbolize=none", "-sample_index=samples", "-traces", "out.pb.gz"],
                 directory)
    stacks: collections.Counter[tuple[str, ...]] = collections.Counter()
    for trace in re.split(r"^-+\+-+\n", traces, flags=re.MULTILINE)[1:]:
        if found := re.search(r"^ *(\d+)   (.*)", trace, re.MULTILINE | re.DOTALL):
            frames = [line.strip().removesuffix(" (inline)") for line in found[2].splitlines()]
            stacks[tuple(reversed(frames))] += int(found[1])
    return Run(stacks, used)


def perf(command, hertz, directory, call_graph):
    # Without -N and -B, perf would also copy each binary into ~/.debug. Inlined calls are left out
    # because perf asks addr2line for them, which is slow.
    record = ["perf", "record", "-q", "-N", "-B", "--no-bpf-event", "-e", "cpu-clock",
              "-F", str(hertz), "--call-graph", call_graph, "-o", "perf.data", "--"]
    script = ["sh", "-c", "perf script -i perf.data --no-inline -F comm,ip,sym >perf.txt"]
    used = timed([record + command, script], directory)
    stacks: collections.Counter[tuple[str, ...]] = collections.Counter()
    text = (pathlib.Path(directory) / "perf.txt").read_text(errors="replace")
    for sample in filter(str.strip, text.split("\n\n")):
        _, *lines = sample.strip("\n").splitlines()
        frames = [line.strip().partition(" ")[2] for line in reversed(lines)]
        stacks[tuple(frames)] += 1
    return Run(stacks, used)


def perf_dwarf(command, hertz, directory):
    return perf(command, hertz, directory, "dwarf")


def perf_frame_pointers(command, hertz, directory):
    return perf(command, hertz, directory, "fp")

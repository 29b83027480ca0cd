"""What the tests of the chart, the dashboards and the node share."""
import base64
import json
import os
import subprocess
import sys
import tempfile
import time
import unittest
from pathlib import Path
from typing import Any, Callable, TypeVar

import yaml

Json = dict[str, Any]
T = TypeVar("T")

HERE = Path(__file__).resolve().parent
PROJECT = HERE.parent.parent
CHART = PROJECT / "helm/everflame"
CONTROL_PLANE = PROJECT / "tests/cluster/control-plane"
BUILD = Path(os.environ.get("EVERFLAME_BUILD", PROJECT / "build"))
TOOLS = Path(os.environ.get("EVERFLAME_TOOLS", Path.home() / ".cache/everflame-tools"))
os.environ["PATH"] = f"{BUILD}:{TOOLS}/bin:{os.environ['PATH']}"

# In place of the pod's service account. No API server is there.
KUBECONFIG = {
    "current-context": "test",
    "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
    "clusters": [{"name": "test", "cluster": {"server": "https://127.0.0.1:1"}}],
    "users": [{"name": "test", "user": {"token": "secret"}}],
}


class CommandError(Exception):
    pass


def require_tools(*names: str) -> None:
    for name in names:
        if not (TOOLS / "bin" / name).exists():
            raise unittest.SkipTest(f"bin/{name} is not among the test tools")


def main() -> None:
    """Runs the tests. It tells of skips as GoogleTest does, and gives CTest a status for them."""
    result = unittest.main(exit=False).result
    for reason in {reason for _, reason in result.skipped}:
        print(f"Skipped\n{reason}")
    sys.exit(1 if not result.wasSuccessful() else 77 if result.skipped else 0)


def run(*command: str | Path, text: str = "") -> str:
    result = subprocess.run(command, input=text, text=True, capture_output=True)
    if result.returncode:
        raise CommandError(f"{' '.join(map(str, command))}\n{result.stdout}{result.stderr}")
    return result.stdout


def eventually(attempt: Callable[[], T], seconds: float = 120, pause: float = 0.5) -> T:
    """Repeats the attempt until it raises nothing."""
    deadline = time.monotonic() + seconds
    while True:
        try:
            return attempt()
        except (AssertionError, CommandError, OSError):
            if time.monotonic() > deadline:
                raise
        time.sleep(pause)


def render(values: Json, *options: str, release: str = "everflame") -> list[Json]:
    require_tools("helm")
    text = run("helm", "template", release, CHART, "--namespace", "profiling", "--values", "-",
               *options, text=json.dumps(values))
    return [each for each in yaml.load_all(text, yaml.CSafeLoader) if each]


def find(objects: list[Json], kind: str, name: str = "everflame") -> Json:
    [found] = [each for each in objects if (each["kind"], each["metadata"]["name"]) == (kind, name)]
    return found


def pod(objects: list[Json]) -> Json:
    return find(objects, "DaemonSet")["spec"]["template"]


def secret_file(objects: list[Json], name: str, key: str) -> str:
    return base64.b64decode(find(objects, "Secret", name)["data"][key]).decode()


def kubectl_get(*what: str) -> Json:
    return json.loads(run("kubectl", "get", *what, "--output", "json"))


def dashboards() -> list[Json]:
    return [json.loads(path.read_text()) for path in sorted(CHART.glob("files/dashboards/*.json"))]


class WithControlPlane(unittest.TestCase):
    """Points kubectl and Helm at an API server of the class's own."""
    api_flags: tuple[str, ...] = ()
    scratch: Path

    @classmethod
    def setUpClass(cls) -> None:
        require_tools("helm", "etcd", "kube-apiserver", "kubectl")
        cls.scratch = Path(cls.enterClassContext(tempfile.TemporaryDirectory()))
        api = cls.scratch / "api"
        os.environ |= {"KUBECONFIG": f"{api}/kubeconfig", "KUBECACHEDIR": f"{api}/cache"}
        cls.addClassCleanup(run, CONTROL_PLANE, "stop", api)
        run(CONTROL_PLANE, "start", api, *cls.api_flags)

"""Starts the real stores on loopback, and reads samples back through their own APIs."""

import base64
import dataclasses
import datetime
import gzip
import json
import pathlib
import signal
import subprocess
import time
import urllib.error
import urllib.parse
import urllib.request
from typing import Any, Callable, Iterator

from decoders import MESSAGES

HOST = "127.0.0.1"
REFUSED_SERVICE = "unwanted"
Samples = Iterator[tuple[list[str], int]]  # Function names, and a value.


@dataclasses.dataclass
class Query:
    event: str  # cpu, offcpu or alloc.
    service: str
    state: str
    start: float
    end: float

    def selector(self, service_label: str) -> str:
        state = f',state="{self.state}"' if self.state else ""
        return f'{{{service_label}="{self.service}"{state}}}'


@dataclasses.dataclass
class Route:
    """One way into a store."""

    name: str
    option: str
    settings: dict[str, str]
    read: Callable[[Query], Samples]


def fetch(url: str, body: Any = None, tenant: str = "") -> bytes:
    headers = {"Content-Type": "application/json"} | ({"X-Scope-OrgID": tenant} if tenant else {})
    data = None if body is None else json.dumps(body).encode()
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with opener.open(urllib.request.Request(url, data, headers), timeout=120) as response:
        return bytes(response.read())


def await_condition(condition: Callable[[], object], what: str, seconds: float = 300) -> None:
    deadline = time.monotonic() + seconds
    while True:
        try:
            if condition():
                return
        except OSError:
            pass
        if time.monotonic() > deadline:
            raise TimeoutError(f"gave up waiting for {what}")
        time.sleep(0.5)


class Server:
    def __init__(self, name: str, port: int, command: list[str]) -> None:
        self.name, self.port, self.command = name, port, command
        self.url = f"http://{HOST}:{port}"
        self.folder = pathlib.Path(name).absolute()
        self.folder.mkdir()

    def start(self) -> None:
        with open(f"{self.folder}.log", "ab") as log:
            self.process = subprocess.Popen(self.command, cwd=self.folder, stdout=log, stderr=log)

    def await_ready(self) -> None:
        await_condition(lambda: self.process.poll() is not None or self.is_ready(), self.name)
        if self.process.poll() is not None:
            raise RuntimeError(f"{self.name} ended; see {self.folder}.log")

    def stop(self) -> None:
        self.process.send_signal(signal.SIGTERM)

    def is_ready(self) -> bool:
        raise NotImplementedError

    def routes(self) -> list[Route]:
        raise NotImplementedError

    def refuse(self, on: bool) -> None:
        """Starts or ends the refusal of REFUSED_SERVICE, if the store can be told to."""


class Pyroscope(Server):
    """With its new storage, or with `v1` the ingesters of its releases before 2.0."""

    TENANTS = "push", "otlp-http", "otlp-grpc"
    RINGS = "compactor distributor overrides-exporter query-scheduler".split()

    def __init__(self, program: str, port: int, v1: bool) -> None:
        self.v1 = v1
        flags = {
            # The default reads from both, and hides a new tenant's data for a minute or two.
            "architecture.storage": "v1" if v1 else "v2",
            "usage-stats.enabled": "false",
            "self-profiling.disable-push": "true",
            "tracing.enabled": "false",
            "auth.multitenancy-enabled": "true",
            "runtime-config.file": "limits.yaml",
            "runtime-config.reload-period": "1s",
            "server.http-listen-address": HOST,
            "server.http-listen-port": port,
            "server.grpc-listen-address": HOST,
            "memberlist.bind-addr": HOST,
            "memberlist.advertise-addr": HOST,
            "memberlist.bind-port": port + 1,
            "memberlist.advertise-port": port + 1,
            "ingester.lifecycler.addr": HOST,
            "segment-writer.lifecycler.addr": HOST,
            "query-frontend.instance-addr": HOST,
            "store-gateway.sharding-ring.instance-addr": HOST,
        } | {f"{ring}.ring.instance-addr": HOST for ring in self.RINGS}
        for part in "ingester", "metastore", "segment-writer":
            flags[f"{part}.min-ready-duration"] = "0s"
        if v1:
            flags |= {"write-path": "ingester", "server.grpc-listen-port": port + 2}
        command = [program, *(f"-{name}={value}" for name, value in flags.items())]
        super().__init__("pyroscope-v1" if v1 else "pyroscope", port, command)
        self.refuse(False)

    def is_ready(self) -> bool:
        return bool(fetch(f"{self.url}/ready"))

    def refuse(self, on: bool) -> None:
        quota = {"usage_groups": {"poor": {"limit_reached": True}}, "sampling": {"period": "1h"}}
        limits: dict[str, Any] = {
            "distributor_usage_groups": {"poor": f'{{service_name="{REFUSED_SERVICE}"}}'},
            "ingestion_limit": quota,
        }
        if self.v1:
            limits = {"max_global_series_per_tenant": 1}  # No series that it does not have yet.
        overrides = {tenant: limits for tenant in self.TENANTS} if on else {}
        (self.folder / "new").write_text(json.dumps({"overrides": overrides}))
        (self.folder / "new").rename(self.folder / "limits.yaml")

    def routes(self) -> list[Route]:
        def route(option: str, url: str, tenant: str) -> Route:
            settings = {"url": url, "tenant": tenant}
            return Route(f"{self.name} {tenant}", option, settings, lambda q: self.read(tenant, q))

        routes = [
            route("pyroscope", self.url, "push"),
            route("otlp", self.url, "otlp-http"),
            route("otlp", f"grpc://{HOST}:{self.port}", "otlp-grpc"),
        ]
        return routes[:1] if self.v1 else routes

    def graph(self, service: str, start: float, step: int) -> list[float]:
        """The seconds off the CPU in each step, as Grafana asks for them."""
        request = {
            "profileTypeID": "off_cpu:off_cpu:nanoseconds::",
            "labelSelector": f'{{service_name="{service}"}}',
            "start": int(start * 1000),
            "end": int(time.time() * 1000),
            "step": step,
        }
        url = f"{self.url}/querier.v1.QuerierService/SelectSeries"
        (series,) = json.loads(fetch(url, request, "push"))["series"]
        return [point["value"] / 1e9 for point in series["points"]]

    def read(self, tenant: str, query: Query) -> Samples:
        kind = {
            "cpu": "process_cpu:cpu:nanoseconds:cpu:nanoseconds",
            "offcpu": "off_cpu:off_cpu:nanoseconds::",
            "alloc": f"memory:alloc_space:bytes:{'space' if tenant == 'push' else 'memory'}:bytes",
        }[query.event]
        request = {
            "profileTypeID": kind,
            "labelSelector": query.selector("service_name"),
            "start": int(query.start * 1000),
            "end": int(query.end * 1000),
        }
        url = f"{self.url}/querier.v1.QuerierService/SelectMergeProfile"
        pprof = json.loads(fetch(url, request, tenant))
        strings = pprof.get("stringTable", [])
        names = {f["id"]: strings[int(f.get("name", 0))] for f in pprof.get("function", [])}
        lines = {at["id"]: at.get("line", []) for at in pprof.get("location", [])}
        for sample in pprof.get("sample", []):
            stack = [names[line["functionId"]] for at in sample["locationId"] for line in lines[at]]
            yield stack, int(sample["value"][0])


class Parca(Server):
    """It has no tenants, so there is one for each scheme. OTLP's profiles have another name."""

    def __init__(self, program: str, port: int, scheme: str) -> None:
        self.scheme = scheme
        command = [
            program,
            f"--http-address={HOST}:{port}",
            "--debuginfod-upstream-servers=",
            f"--profile-share-server={HOST}:1",
            "--debuginfo-cache-dir=.",
            "--enable-persistence",
            "--storage-enable-wal",
        ]
        super().__init__(f"parca-{scheme}", port, command)
        bucket = {"type": "FILESYSTEM", "config": {"directory": "bucket"}}
        (self.folder / "parca.yaml").write_text(json.dumps({"object_storage": {"bucket": bucket}}))

    def is_ready(self) -> bool:
        return bool(fetch(f"{self.url}/metrics"))

    def routes(self) -> list[Route]:
        url = {"url": f"{self.scheme}://{HOST}:{self.port}"}
        routes = [
            Route(f"parca {self.scheme}", "parca", url, lambda q: self.read(q, otlp=False)),
            Route("parca otlp-grpc", "otlp", url, lambda q: self.read(q, otlp=True)),
        ]
        return routes if self.scheme == "grpc" else routes[:1]

    def read(self, query: Query, otlp: bool) -> Samples:
        kind = {
            "cpu": ("process_cpu:cpu:nanoseconds", "everflame:samples:count", "cpu:nanoseconds"),
            "offcpu": (
                "off_cpu:off_cpu:nanoseconds",
                "everflame:off_cpu:nanoseconds",
                ":" if otlp else "off_cpu:nanoseconds",
            ),
            "alloc": (
                "memory:alloc_space:bytes",
                "everflame:alloc_space:bytes",
                "memory:bytes" if otlp else "space:bytes",
            ),
        }[query.event]
        # Its web page begins with this list, which one odd profile can break.
        assert json.loads(fetch(f"{self.url}/api/profiles/types"))["types"]
        parameters = {
            "mode": "MODE_MERGE",
            "reportType": "REPORT_TYPE_PPROF",
            "merge.query": f"{kind[otlp]}:{kind[2]}:delta" + query.selector("service_name"),
        }
        for name, seconds in ("start", query.start), ("end", query.end):
            moment = datetime.datetime.fromtimestamp(seconds, datetime.timezone.utc)
            parameters[f"merge.{name}"] = moment.isoformat()
        try:
            response = fetch(f"{self.url}/api/profiles/query?{urllib.parse.urlencode(parameters)}")
        except urllib.error.HTTPError as error:
            if error.code != 404:
                raise
            return
        packed = base64.b64decode(json.loads(response)["pprof"])
        pprof = MESSAGES["Pprof"].FromString(gzip.decompress(packed))
        names = {function.id: pprof.strings[function.name] for function in pprof.functions}
        lines = {at.id: at.lines for at in pprof.locations}
        for sample in pprof.samples:
            stack = [names[line.function] for at in sample.locations for line in lines[at]]
            yield stack, sample.values[0]


class Collector(Server):
    """The program in otlp-receiver. It always refuses REFUSED_SERVICE, and for good."""

    def __init__(self, program: str, port: int, scheme: str) -> None:
        self.target = f"{scheme}://{HOST}:{port + (scheme == 'grpc')}"
        command = [program, f"-http={HOST}:{port}", f"-grpc={HOST}:{port + 1}"]
        super().__init__(f"collector-{scheme}", port, [*command, f"-refuse={REFUSED_SERVICE}"])

    def is_ready(self) -> bool:
        return fetch(f"{self.url}/v1development/profiles", {}) is not None

    def routes(self) -> list[Route]:
        return [Route(self.name.replace("-", " otlp-"), "otlp", {"url": self.target}, self.read)]

    def read(self, query: Query) -> Samples:
        kind = {"cpu": "cpu", "offcpu": "off_cpu", "alloc": "alloc_space"}[query.event]
        for line in (self.folder / "samples.jsonl").read_text().split("\n")[:-1]:
            if f'"service.name":"{query.service}"' not in line:
                continue
            row = json.loads(line)
            in_range = query.start <= row["time"] / 1e9 <= query.end
            if in_range and (row["type"], row["labels"].get("state", "")) == (kind, query.state):
                yield row["stack"], row["value"]

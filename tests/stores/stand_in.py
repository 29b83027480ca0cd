"""Stands in for Pyroscope, Parca, an OTLP receiver and a remote-write receiver, on loopback.

It appends what it stores to stored.tsv and its responses to responses.tsv, and keeps each pprof as
a file. Like the real stores, it counts a profile as often as it comes. While the file `refused`
holds a line of `CODE REGEX`, Pyroscope refuses the series that match, and stores the others.
While the file `down` exists, every store responds with 503.

Run it with Debian's Python, which has python3-grpcio, python3-protobuf and python3-snappy.
"""

import argparse
import collections
import gzip
import http.server
import json
import pathlib
import re
import ssl
import threading
import time
import uuid
from typing import Any, Callable, Iterator

import decoders
from decoders import Record, require

Decoder = Callable[[bytes], Iterator[Record]]

PROTOBUF = {"Content-Type": "application/x-protobuf"}
# With the headers that it needs, and what unwraps its body.
ROUTES: dict[str, tuple[Decoder, dict[str, str], Callable[[bytes], bytes]]] = {
    "/push.v1.PusherService/Push": (
        decoders.pyroscope,
        {"Content-Type": "application/proto", "Connect-Protocol-Version": "1"},
        bytes,
    ),
    "/api/profiles/writeraw": (
        decoders.parca,
        {"Content-Type": "application/json"},
        decoders.from_parca_json,
    ),
    "/v1development/profiles": (
        decoders.otlp,
        PROTOBUF | {"Content-Encoding": "gzip"},
        gzip.decompress,
    ),
    "/v1/traces": (decoders.otlp_traces, PROTOBUF, bytes),
    "/api/v1/write": (
        decoders.remote_write,
        PROTOBUF | {"Content-Encoding": "snappy", "X-Prometheus-Remote-Write-Version": "0.1.0"},
        bytes,
    ),
}
PARTIAL_SUCCESS = decoders.MESSAGES["OtlpResponse"](
    partial_success={"rejected_profiles": 1, "error_message": "no room"}
).SerializeToString()


def append_row(path: str, *cells: object) -> None:
    with open(path, "a", encoding="utf-8") as table:
        print(*cells, sep="\t", file=table)


def lines_of(name: str) -> list[str]:
    try:
        return pathlib.Path(name).read_text().splitlines()
    except FileNotFoundError:
        return []


def expected_headers() -> dict[str, str]:
    pairs = (line.partition(": ") for line in lines_of("expected-headers"))
    return {name: value for name, _, value in pairs}


def series_name(record: Record) -> str:
    return ",".join(f"{key}={value}" for key, value in sorted(record.labels.items()))


class Stores:
    def __init__(self, options: argparse.Namespace) -> None:
        self.options = options
        self.lock = threading.Lock()
        self.scripts: dict[str, list[str]] = collections.defaultdict(options.script.copy)
        self.seen: dict[tuple[object, ...], object] = {}

    def take(self, decode: Decoder, read_body: Callable[[], bytes], is_allowed: bool) -> str:
        """Returns an HTTP status and a text, or `partial`."""
        store, ids, response = decode.__name__, "", "401"
        try:
            body = read_body()
            if is_allowed:
                if self.options.old_otlp and store == "otlp":
                    decoders.check_as_otlp_1_9(body)
                records = list(decode(body))
                if not records:
                    return self.complain_of_emptiness(store)
                ids = ",".join(record.id for record in records if record.id)
                with self.lock:
                    response = self.decide(store, records)
        except Exception as error:  # Whatever a decoder trips over is the sender's fault.
            response = f"400 {error!r}"
        with self.lock:
            append_row("responses.tsv", store, response, ids)
        if response.endswith("hang"):
            time.sleep(3600)
        return response

    def complain_of_emptiness(self, store: str) -> str:
        if store == "otlp" and self.options.pyroscope_otlp:
            return "500 rpc error: missing profile metadata dictionary"
        return "400 no profiles received" if store == "pyroscope" else "200"

    def decide(self, store: str, records: list[Record]) -> str:
        if sum(record.plain_bytes for record in records) > self.options.max_bytes:
            return str(self.options.too_large)
        if pathlib.Path("down").exists():
            return "503"
        script = self.scripts[store]
        response = script.pop(0) if len(script) > 1 else script[0]
        if response not in ("200", "keep-and-hang"):
            return response
        is_pyroscope = store == "pyroscope" or (store == "otlp" and self.options.pyroscope_otlp)
        rules = [line.split(" ", 1) for line in lines_of("refused") if is_pyroscope]
        errors = []
        for record in records:
            codes = [code for code, pattern in rules if re.search(pattern, series_name(record))]
            errors += codes
            if not codes:
                self.keep(store, record)
            elif store == "otlp":
                break  # The rest is not stored.
        if not errors:
            return response
        # Neither says which series it was: by OTLP, each is the first of a batch of its own.
        is_invalid = errors[0] == "invalid_argument"
        if store == "pyroscope":
            text = json.dumps({"code": errors[0], "message": "no"})
            return f"{400 if is_invalid else 429} {text}"
        text = f"push series with index 0 and id {uuid.uuid4()} failed: {errors[0]}: no"
        return f"{400 if is_invalid else 500} failed to make a GRPC request: {text}"

    def keep(self, store: str, record: Record) -> None:
        labels = series_name(record)
        for own in {own for own, _ in record.totals}:
            first = self.seen.setdefault((store, labels, own, record.start_ns // 10**6), record)
            require(first == record, "one record for a series and a millisecond")
        if record.pprof:
            pathlib.Path(f"{store}-{len(self.seen)}.pb.gz").write_bytes(record.pprof)
        with open("stored.tsv", "a", encoding="utf-8") as table:
            for (own, leaf), value in record.totals.items():
                cells = store, f"{labels};{own}", leaf, record.start_ns, record.duration_ns, value
                print(*cells, sep="\t", file=table)


class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    stores: Stores

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers["Content-Length"]))
        if self.path not in ROUTES:
            return self.respond(200, b"<!doctype html>", {"Content-Type": "text/html"})  # As Parca.
        decode, headers, unwrap = ROUTES[self.path]

        def read_body() -> bytes:
            require(self.has(headers) and self.headers["User-Agent"], "the protocol's headers")
            return unwrap(body)

        response = self.stores.take(decode, read_body, self.has(expected_headers()))
        if response in ("200", "partial"):
            self.respond(200, PARTIAL_SUCCESS if response == "partial" else b"", {})
        elif response == "401":
            self.respond(401, f"\x1b[2Jwho is\n{self.headers['Authorization']}?".encode(), {})
        else:
            wait = {"Retry-After": "1"} if response == "429 wait" else {}
            if decode is decoders.otlp and not self.stores.options.pyroscope_otlp:
                status = decoders.MESSAGES["RpcStatus"](code=2, message=response)
                return self.respond(int(response[:3]), status.SerializeToString(), wait | PROTOBUF)
            self.respond(int(response[:3]), response.encode(), wait)

    def has(self, headers: dict[str, str]) -> bool:
        return all(self.headers.get_all(name) == [value] for name, value in headers.items())

    def respond(self, status: int, body: bytes, headers: dict[str, str]) -> None:
        self.send_response(status)
        for name, value in (headers | {"Content-Length": str(len(body))}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *args: object) -> None:
        pass


def serve_http(stores: Stores) -> None:
    Handler.stores = stores
    http.server.ThreadingHTTPServer.request_queue_size = 1024
    server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    if stores.options.tls:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(*stores.options.tls)
        server.socket = context.wrap_socket(server.socket, server_side=True)
    scheme = "https" if stores.options.tls else "http"
    print(f"listening on {scheme}://127.0.0.1:{server.server_port}", flush=True)
    server.serve_forever()


def serve_grpc(stores: Stores) -> None:
    """The transport is gRPC's own library, with its own limit on a message."""
    import concurrent.futures

    import grpc  # type: ignore[import]

    codes = {
        "400": grpc.StatusCode.INVALID_ARGUMENT,
        "401": grpc.StatusCode.UNAUTHENTICATED,
        "429": grpc.StatusCode.RESOURCE_EXHAUSTED,
        "500": grpc.StatusCode.INTERNAL,
        "503": grpc.StatusCode.UNAVAILABLE,
    }
    delay = {"retry_delay": {"seconds": 1}}
    wait = decoders.MESSAGES["RpcStatus"](
        code=8, details=[{"type_url": "type.googleapis.com/google.rpc.RetryInfo", "value": delay}]
    )

    def service(name: str, method: str, decode: Decoder) -> Any:
        def call(message: bytes, context: Any) -> bytes:
            sent = dict(context.invocation_metadata())
            is_allowed = all(sent.get(k.lower()) == v for k, v in expected_headers().items())
            response = stores.take(decode, lambda: message, is_allowed)
            if response == "429 wait":
                details = wait.SerializeToString()
                context.set_trailing_metadata([("grpc-status-details-bin", details)])
            if response == "401":
                response += f" \x1b[2Jwho is\n{sent.get('authorization')}?"
            if response not in ("200", "partial"):
                context.abort(codes[response[:3]], response)
            return PARTIAL_SUCCESS if response == "partial" else b""

        handler = grpc.unary_unary_rpc_method_handler(call)
        return grpc.method_handlers_generic_handler(name, {method: handler})

    otlp = "opentelemetry.proto.collector"
    server = grpc.server(
        concurrent.futures.ThreadPoolExecutor(16),
        [
            service("parca.profilestore.v1alpha1.ProfileStoreService", "WriteRaw", decoders.parca),
            service(f"{otlp}.profiles.v1development.ProfilesService", "Export", decoders.otlp),
            service(f"{otlp}.trace.v1.TraceService", "Export", decoders.otlp_traces),
        ],
        options=[("grpc.max_receive_message_length", stores.options.max_message_bytes)],
        compression=grpc.Compression.Gzip,
    )
    if stores.options.tls:
        certificate, key = (pathlib.Path(name).read_bytes() for name in stores.options.tls)
        credentials = grpc.ssl_server_credentials([(key, certificate)])
        url = f"grpcs://127.0.0.1:{server.add_secure_port('127.0.0.1:0', credentials)}"
    else:
        url = f"grpc://127.0.0.1:{server.add_insecure_port('127.0.0.1:0')}"
    server.start()
    print(f"listening on {url}", flush=True)
    server.wait_for_termination()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--max-bytes", type=int, default=2_000_000, help="before compression")
    parser.add_argument("--too-large", default="429", help="the response above that size")
    parser.add_argument("--tls", nargs=2, metavar=("CERTIFICATE", "KEY"))
    parser.add_argument("--grpc", action="store_true", help="in place of HTTP")
    parser.add_argument("--max-message-bytes", type=int, default=4 << 20, help="with --grpc")
    parser.add_argument("--pyroscope-otlp", action="store_true", help="take it as Pyroscope 2.0")
    parser.add_argument("--old-otlp", action="store_true", help="read it as proto 1.9")
    parser.add_argument(
        "script",
        nargs="*",
        default=["200"],
        help="a store's responses in turn: a status and a text, hang, keep-and-hang or partial; "
        "the last repeats",
    )
    options = parser.parse_args()
    (serve_grpc if options.grpc else serve_http)(Stores(options))


if __name__ == "__main__":
    main()

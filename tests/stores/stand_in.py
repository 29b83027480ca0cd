"""Stands in for Pyroscope, Parca, an OTLP receiver and a remote-write receiver, on loopback.

It appends what it stores to stored.tsv and its responses to responses.tsv, and keeps each pprof as
a file. Run it with Debian's Python, which has python3-protobuf and python3-snappy.
"""

import argparse
import collections
import http.server
import pathlib
import ssl
import threading
import time

import decoders
from decoders import Record, require

PROTOBUF = {"Content-Type": "application/x-protobuf"}
ROUTES = {
    "/push.v1.PusherService/Push": (
        decoders.pyroscope,
        {"Content-Type": "application/proto", "Connect-Protocol-Version": "1"},
    ),
    "/api/profiles/writeraw": (decoders.parca, {"Content-Type": "application/json"}),
    "/v1development/profiles": (decoders.otlp, PROTOBUF | {"Content-Encoding": "gzip"}),
    "/v1/traces": (decoders.otlp_traces, PROTOBUF),
    "/api/v1/write": (
        decoders.remote_write,
        PROTOBUF | {"Content-Encoding": "snappy", "X-Prometheus-Remote-Write-Version": "0.1.0"},
    ),
}


def append_row(path: str, *cells: object) -> None:
    with open(path, "a", encoding="utf-8") as table:
        print(*cells, sep="\t", file=table)


class Stores:
    def __init__(self, options: argparse.Namespace) -> None:
        self.options = options
        self.lock = threading.Lock()
        self.scripts: dict[str, list[str]] = collections.defaultdict(options.script.copy)
        self.seen: set[tuple[str, str, int]] = set()

    def decide(self, store: str, records: list[Record]) -> str:
        if sum(record.plain_bytes for record in records) > self.options.max_bytes:
            return self.options.too_large
        script = self.scripts[store]
        response = script.pop(0) if len(script) > 1 else script[0]
        if response == "200":
            for record in records:
                self.keep(store, record)
        return response

    def keep(self, store: str, record: Record) -> None:
        labels = ",".join(f"{key}={value}" for key, value in sorted(record.labels.items()))
        key = (store, labels, record.start_ns // 10**6)
        require(key not in self.seen, "one record for a series and a millisecond")
        self.seen.add(key)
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
        decode, headers = ROUTES[self.path]
        store, ids, response = decode.__name__, "", "401"
        try:
            require(self.has(headers) and self.headers["User-Agent"], "the protocol's headers")
            if self.has(self.expected_headers()):
                records = list(decode(body))
                ids = ",".join(record.id for record in records if record.id)
                with self.stores.lock:
                    response = self.stores.decide(store, records)
        except Exception as error:  # Whatever a decoder trips over is the sender's fault.
            response = f"400 {error!r}"
        append_row("responses.tsv", store, response, ids)
        self.respond(response)

    def has(self, headers: dict[str, str]) -> bool:
        return all(self.headers.get_all(name) == [value] for name, value in headers.items())

    def expected_headers(self) -> dict[str, str]:
        path = pathlib.Path("expected-headers")
        lines = path.read_text().splitlines() if path.exists() else []
        return {name: value for name, _, value in (line.partition(": ") for line in lines)}

    def respond(self, response: str) -> None:
        if response == "hang":
            time.sleep(3600)
        body = b""
        if response == "partial":
            refusal = {"rejected_profiles": 1, "error_message": "no room"}
            body = decoders.MESSAGES["OtlpResponse"](partial_success=refusal).SerializeToString()
            response = "200"
        elif response == "401":
            body = f"\x1b[2Jwho is\n{self.headers['Authorization']}?".encode()
        elif response != "200":
            body = response.encode()
        self.send_response(int(response[:3]))
        if response == "429 wait":
            self.send_header("Retry-After", "1")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *args: object) -> None:
        pass


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--max-bytes", type=int, default=2_000_000, help="before compression")
    parser.add_argument("--too-large", default="429", help="the response above that size")
    parser.add_argument("--tls", nargs=2, metavar=("CERTIFICATE", "KEY"))
    parser.add_argument(
        "script",
        nargs="*",
        default=["200"],
        help="a store's responses in turn: a status and a text, hang or partial; the last repeats",
    )
    options = parser.parse_args()
    Handler.stores = Stores(options)
    server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    if options.tls:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(*options.tls)
        server.socket = context.wrap_socket(server.socket, server_side=True)
    scheme = "https" if options.tls else "http"
    print(f"listening on {scheme}://127.0.0.1:{server.server_port}", flush=True)
    server.serve_forever()


if __name__ == "__main__":
    main()

"""Two agents with the chart's default configuration, their clients, and all bytes between them.

The pod network is a network namespace of the test's own, and its DNS a hosts file.
"""
import base64
import json
import os
import socket
import subprocess
import sys
import tempfile
import threading
import time
import unittest
from pathlib import Path
from urllib.parse import urlencode

import yaml

from chart_support import (BUILD, KUBECONFIG, Json, eventually, find, main, pod, render,
                           require_tools, run, secret_file)

VALUES = {"config": {"window": "1s"}, "podMonitor": {"enabled": True},
          "grafana": {"datasource": {"enabled": True, "embedToken": True}}}
FIRST, SECOND = "192.0.2.1", "192.0.2.2"
HOSTS = f"""{FIRST} everflame.profiling.svc
{FIRST} everflame-peers.profiling.svc
{SECOND} everflame-peers.profiling.svc
"""
SERIES = {"profileTypeID": "process_cpu:cpu:nanoseconds:cpu:nanoseconds", "labelSelector": "{}",
          "groupBy": ["node"], "step": 10}


class Wiretap:
    """Keeps the IPv4 packets that are not for a loopback address."""

    def __init__(self) -> None:
        self.seen = bytearray()
        self.socket = socket.socket(socket.AF_PACKET, socket.SOCK_DGRAM, socket.htons(0x0800))
        threading.Thread(target=self.listen, daemon=True).start()

    def listen(self) -> None:
        while packet := self.socket.recv(1 << 17):
            if packet[16] != 127:
                self.seen += packet


def curl(url: str, *options: str) -> tuple[int, str]:
    text = run("curl", "--silent", "--show-error", "--noproxy", "*", "--include", url, *options)
    return int(text.split()[1]), text


class Network(unittest.TestCase):
    def launch(self, *command: str | Path) -> None:
        process = self.enterContext(subprocess.Popen(command, stdout=subprocess.DEVNULL))
        self.addCleanup(process.kill)

    def mount_secrets(self, node: str, objects: list[Json]) -> None:
        for secret, folder in ("everflame", "token"), ("everflame-agent-tls", "tls"):
            Path(node, folder).mkdir(parents=True, exist_ok=True)
            for key in find(objects, "Secret", secret)["data"]:
                Path(node, folder, key).write_text(secret_file(objects, secret, key))

    def start_agent(self, node: str, listen: str) -> None:
        self.mount_secrets(node, self.objects)
        config = find(self.objects, "ConfigMap")["data"]["agent.yaml"]
        Path(f"{node}.yaml").write_text(config.replace("/etc/everflame", f"{Path.cwd()}/{node}"))
        self.launch("everflame", "agent", "--config", f"{node}.yaml", "--kubeconfig", "kubeconfig",
                    "--node-name", node, "--listen", listen, "--data-dir", f"{node}/history")

    def setUp(self) -> None:
        require_tools("helm", "prometheus")
        os.chdir(self.enterContext(tempfile.TemporaryDirectory()))
        self.objects = render(VALUES)
        self.token = secret_file(self.objects, "everflame", "token")
        Path("kubeconfig").write_text(json.dumps(KUBECONFIG))
        Path("hosts").write_text(HOSTS)
        Path("host.conf").write_text("multi on\n")
        run("bash", "-ec", f"""ip link set lo up
            ip address add {FIRST}/32 dev lo; ip address add {SECOND}/32 dev lo
            mount --bind hosts /etc/hosts; mount --bind host.conf /etc/host.conf""")
        self.wiretap = Wiretap()
        self.launch("nice", BUILD / "tests/workloads/recursion", "3", "1000000")
        self.start_agent("node-1", f"{FIRST}:7979")
        self.start_agent("node-2", f"{SECOND}:7979")

    def ask_as_grafana(self, path: str, *options: str) -> str:
        provisioning = find(self.objects, "Secret", "everflame-datasource")["stringData"]
        [source] = yaml.safe_load(provisioning["everflame-datasource.yaml"])["datasources"]
        self.assertTrue(source["jsonData"]["tlsAuthWithCACert"])
        Path("grafana.crt").write_text(source["secureJsonData"]["tlsCACert"])
        user = f"{source['basicAuthUser']}:{source['secureJsonData']['basicAuthPassword']}"
        status, text = curl(source["url"] + path, "--cacert", "grafana.crt", "-u", user, *options)
        self.assertEqual(status, 200, text)
        return text

    def check_the_probes_pass(self) -> None:
        container = pod(self.objects)["spec"]["containers"][0]
        for probe in "startupProbe", "readinessProbe", "livenessProbe":
            get = container[probe]["httpGet"]
            url = f"{get.get('scheme', 'http')}://{FIRST}:7979{get['path']}"
            eventually(lambda: self.assertEqual(curl(url)[0], 200))

    def check_the_data_source_sees_both_nodes(self) -> None:
        now_ms = int(time.time() * 1000)
        series = SERIES | {"start": now_ms - 300_000, "end": now_ms + 300_000}
        eventually(lambda: self.assertRegex(
            self.ask_as_grafana("/querier.v1.QuerierService/SelectSeries", "--json",
                                json.dumps(series)).partition("\n\n")[2], "(?=.*node-1).*node-2"))
        eventually(lambda: self.assertRegex(
            self.ask_as_grafana("/api/v1/profile?by=node&format=folded"), "node-2;.*at_the_bottom"))

    def check_prometheus_gets_the_functions(self) -> None:
        [endpoint] = find(self.objects, "PodMonitor")["spec"]["podMetricsEndpoints"]
        tls, token = endpoint["tlsConfig"], endpoint["authorization"]["credentials"]
        credentials = secret_file(self.objects, token["name"], token["key"])
        Path("prometheus.json").write_text(json.dumps({"scrape_configs": [{
            "job_name": "everflame", "scrape_interval": "500ms", "scheme": endpoint["scheme"],
            "authorization": {"credentials": credentials},
            "tls_config": {"server_name": tls["serverName"], "ca_file": "prometheus.crt"},
            "static_configs": [{"targets": [f"{SECOND}:7979"]}]}]}))
        authority = tls["ca"]["secret"]
        Path("prometheus.crt").write_text(
            secret_file(self.objects, authority["name"], authority["key"]))
        self.launch("prometheus", "--config.file=prometheus.json", "--storage.tsdb.path=tsdb",
                    "--web.listen-address=127.0.0.1:9090", "--log.level=warn")
        url = "http://127.0.0.1:9090/api/v1/query?query=everflame_function_cpu_seconds_total"
        eventually(lambda: self.assertIn("at_the_bottom", curl(url)[1]))

    def check_only_the_probes_were_readable(self) -> None:
        self.assertIn(b"GET /readyz", self.wiretap.seen)
        self.assertGreater(len(self.wiretap.seen), 20_000)
        for secret in (self.token.encode(), base64.b64encode(f"grafana:{self.token}".encode()),
                       b"at_the_bottom", b"/api/", b"/healthz", b"/metrics", b"/querier"):
            self.assertFalse(secret in self.wiretap.seen, secret)

    def check_plain_http_is_refused_with_the_fix(self) -> None:
        for path in "/", "/healthz", "/metrics", "/api/v1/profile", "/debug/pprof/profile":
            status, text = curl(f"http://{FIRST}:7979{path}", "-u", f":{self.token}")
            self.assertEqual(status, 400, path)
            self.assertRegex(text, "use https://.*ca.crt")
            self.assertNotIn("x-everflame", text.lower())
        # A proxy in the pod may connect from loopback for a client on the network.
        self.assertEqual(curl(f"http://{FIRST}:7979/", "--interface", "127.0.0.6")[0], 400)
        query = subprocess.run(["everflame", "query", "--agent", f"http://{FIRST}:7979",
                                "--token-file", "node-1/token/token", "--output", "cpu.pb.gz"],
                               capture_output=True, text=True)
        self.assertIn("use https://", query.stderr)

    def check_a_forwarded_port_needs_the_token_but_no_tls(self) -> None:
        self.start_agent("node-3", "[::]:7980")
        for host in "127.0.0.1", "[::1]":
            eventually(lambda: self.assertIn("<html", curl(f"http://{host}:7980/")[1]))
            url = f"http://{host}:7980/api/v1/captures"
            self.assertEqual(curl(url)[0], 401)
            self.assertEqual(curl(url, "-u", f":{self.token}")[0], 200)
        self.assertEqual(curl(f"http://{FIRST}:7980/")[0], 400)

    def check_a_peer_with_another_certificate_is_missing_until_all_have_it(self) -> None:
        profile = "/api/v1/profile?" + urlencode({"by": "node", "format": "folded"})
        before, renewed = self.objects, render(VALUES)
        find(renewed, "Secret")["data"] = find(before, "Secret")["data"]
        self.mount_secrets("node-2", renewed)
        text = self.ask_as_grafana(profile)
        self.assertRegex(text, f"(?i)missing-peers: https://{SECOND}:7979")
        self.assertNotIn("node-2;", text)

        self.mount_secrets("node-1", renewed)
        _, text = curl("https://everflame.profiling.svc:7979" + profile, "-u", f":{self.token}",
                       "--cacert", "node-1/tls/ca.crt")
        self.assertIn("node-2;", text)

    def test_the_defaults_keep_secrets_off_the_network(self) -> None:
        self.check_the_probes_pass()
        self.check_the_data_source_sees_both_nodes()
        self.check_prometheus_gets_the_functions()
        self.check_only_the_probes_were_readable()
        self.check_plain_http_is_refused_with_the_fix()
        self.check_a_forwarded_port_needs_the_token_but_no_tls()
        self.check_a_peer_with_another_certificate_is_missing_until_all_have_it()


if __name__ == "__main__":
    if not os.environ.get("IN_OWN_NETWORK"):
        os.environ["IN_OWN_NETWORK"] = "1"
        os.execvp("unshare", ["unshare", "--net", "--pid", "--fork", "--mount-proc", "--kill-child",
                              sys.executable, "-B", *sys.argv])
    main()

"""The chart, as Helm renders it, as the agent reads it, and as a real API server judges it."""
import base64
import json
import re
import tempfile
import unittest
from datetime import date, timedelta
from pathlib import Path
from typing import Any

import yaml

from chart_support import (CHART, HERE, KUBECONFIG, CommandError, Json, WithControlPlane,
                           dashboards, find, kubectl_get, main, pod, render, run)

EVERYTHING = yaml.safe_load((HERE / "everything.yaml").read_text())
SMALLEST = {
    "security": {"capabilities": "narrow"}, "token": {"existingSecret": "own", "key": "my.token"},
    "history": {"volume": "emptyDir"}, "peers": {"enabled": False}, "podNamesFromLogs": False,
    "tls": {"enabled": False}, "rbac": {"create": False},
    "serviceAccount": {"create": False, "name": "own"},
    "updateStrategy": {"type": "OnDelete"}, "affinity": None, "tolerations": [],
    "image": {"digest": "sha256:" + "0" * 64}, "grafana": {"datasource": {"enabled": True}},
}
SCHEMA = json.loads((CHART / "values.schema.json").read_text())["properties"]
APP_ARMOR = "container.apparmor.security.beta.kubernetes.io/agent"


def data_source(provisioning: Json) -> Json:
    [source] = yaml.safe_load(provisioning["everflame-datasource.yaml"])["datasources"]
    return source


def security(objects: list[Json]) -> Json:
    return pod(objects)["spec"]["containers"][0]["securityContext"]


def rules(groups: list[Json]) -> dict[str, Json]:
    return {rule["alert"]: rule for group in groups for rule in group["rules"]}


def secret_items(volume: Json) -> list[tuple[str, str]]:
    """The keys of Secrets that the kubelet would put in a volume, and their file names."""
    whole = [{"key": key, "path": key} for key in ("tls.crt", "tls.key", "ca.crt")]
    sources = volume.get("projected", {}).get("sources", [volume])
    return [(item["key"], item["path"]) for source in sources if "secret" in source
            for item in source["secret"].get("items", whole)]


class Rendering(unittest.TestCase):
    def test_the_default_pod_has_only_the_portable_capabilities(self) -> None:
        context = security(render({}))
        self.assertEqual(context["capabilities"], {
            "drop": ["ALL"], "add": ["SYS_ADMIN", "SYS_PTRACE", "SYSLOG", "DAC_READ_SEARCH"]})
        self.assertFalse(context["privileged"] or context["allowPrivilegeEscalation"])
        self.assertTrue(context["readOnlyRootFilesystem"])

    def test_the_narrow_set_does_without_sys_admin(self) -> None:
        self.assertCountEqual(security(render(SMALLEST))["capabilities"]["add"], [
            "BPF", "PERFMON", "CHECKPOINT_RESTORE", "SYS_PTRACE", "SYSLOG", "DAC_READ_SEARCH"])

    def test_app_armor_is_lifted_in_the_way_that_each_version_knows(self) -> None:
        old = render({}, "--kube-version", "v1.29.4-eks-036c24b")
        new = render({}, "--kube-version", "v1.30.0-gke.100")
        self.assertEqual(pod(old)["metadata"]["annotations"][APP_ARMOR], "unconfined")
        self.assertNotIn("appArmorProfile", security(old))
        self.assertEqual(security(new)["appArmorProfile"], {"type": "Unconfined"})
        self.assertNotIn(APP_ARMOR, pod(new)["metadata"]["annotations"])

    def test_a_new_configuration_rolls_the_pods_and_a_new_token_does_not(self) -> None:
        first = pod(render({}))
        self.assertEqual(first, pod(render({})))
        self.assertNotEqual(first, pod(render({"config": {"frequency": 49}})))

    def test_peers_are_found_through_a_headless_service_of_the_agents(self) -> None:
        objects = render({"service": {"port": 80}})
        config = yaml.safe_load(find(objects, "ConfigMap")["data"]["agent.yaml"])
        service = find(objects, "Service", "everflame-peers")["spec"]
        self.assertEqual(config["peers"], ["dns:everflame-peers.profiling.svc" + config["listen"]])
        self.assertEqual(service["clusterIP"], "None")
        self.assertTrue(service["publishNotReadyAddresses"])
        self.assertLessEqual(service["selector"].items(),
                             pod(objects)["metadata"]["labels"].items())

    def test_the_data_source_has_the_token_or_names_a_variable(self) -> None:
        def password(data: Json) -> str:
            return data_source(data)["secureJsonData"]["basicAuthPassword"]

        objects = render(EVERYTHING)
        self.assertEqual(password(find(objects, "Secret", "everflame-datasource")["stringData"]),
                         base64.b64decode(find(objects, "Secret")["data"]["token"]).decode())
        plain = find(render(SMALLEST), "ConfigMap", "everflame-datasource")
        self.assertEqual(password(plain["data"]), "$EVERFLAME_TOKEN")

    def test_the_pod_monitor_sends_the_token_that_the_agents_have(self) -> None:
        for values in EVERYTHING, SMALLEST | {"podMonitor": {"enabled": True}}:
            objects = render(values)
            [endpoint] = find(objects, "PodMonitor")["spec"]["podMetricsEndpoints"]
            [secret] = [volume["secret"] for volume in pod(objects)["spec"]["volumes"]
                        if volume["name"] == "token"]
            self.assertEqual(endpoint["authorization"]["credentials"],
                             {"name": secret["secretName"], "key": secret["items"][0]["key"]})

    def test_with_existing_secrets_each_rendering_is_the_same(self) -> None:
        values = {"token": {"existingSecret": "token"}, "tls": {"existingSecret": "certificate"},
                  "grafana": {"datasource": {"enabled": True}}}
        objects = render(values)
        self.assertEqual(objects, render(values))
        source = data_source(find(objects, "ConfigMap", "everflame-datasource")["data"])
        self.assertEqual(source["secureJsonData"]["tlsCACert"], "$EVERFLAME_CA")

    def test_without_tls_nothing_asks_for_it(self) -> None:
        objects = render(SMALLEST | {"podMonitor": {"enabled": True}})
        self.assertNotRegex(json.dumps(objects), "(?i)tls|https")

    def test_the_dashboards_arrive_unchanged(self) -> None:
        shipped = [json.loads(text) for each in render(EVERYTHING)
                   if "grafana_dashboard" in each["metadata"]["labels"]
                   for text in each["data"].values()]
        self.assertCountEqual(shipped, dashboards())

    def test_a_section_whose_keys_are_all_commented_out_is_empty(self) -> None:
        for section in "config", "stores", "tls":
            with self.subTest(section):
                self.assertTrue(find(render(EVERYTHING | {section: None}), "DaemonSet"))

    def test_wrong_values_are_refused_by_name(self) -> None:
        cases: dict[str, Json] = {
            "toleration": {"toleration": []},
            "retension": {"config": {"retension": "1h"}},
            "listen": {"config": {"listen": ":80"}},
            "window": {"config": {"window": "ten seconds"}},
            "capabilities": {"security": {"capabilities": "all"}},
            "password": {"stores": {"parca": [{"url": "http://parca", "password": "x"}]}},
            "url": {"stores": {"parca": [{"url": "http://user:secret@parca"}]}},
            "pyroscope": {"stores": {"pyroscope": [{"url": "grpc://pyroscope:4040"}]}},
            "k8s-cluster": {"config": {"label": {"k8s-cluster": "x"}}},
            "maxSurge": {"updateStrategy": {"rollingUpdate": {"maxSurge": 1}}},
            "EverflameGC": {"prometheusRule": {"alerts": {"EverflameGC": {}}}},
            "serviceAccount.name": {"serviceAccount": {"create": False}},
            "tls.enabled": {"tls": {"enabled": False, "existingSecret": "own"}},
            "embedToken": {"token": {"existingSecret": "own"}, "grafana": EVERYTHING["grafana"]},
        }
        for name, values in cases.items():
            with self.subTest(name), self.assertRaisesRegex(CommandError, rf"Error(.|\n)*{name}"):
                render(values)


class Agent(unittest.TestCase):
    def check_config(self, objects: list[Json]) -> str:
        """Lays out the pod's Secrets as the kubelet would, and lets the agent judge them."""
        root = Path(self.enterContext(tempfile.TemporaryDirectory()))
        run("openssl", "req", "-x509", "-newkey", "ed25519", "-nodes", "-subj", "/CN=test",
            "-keyout", root / "key", "-out", root / "crt")
        spec = pod(objects)["spec"]
        mounts = {each["name"]: each["mountPath"] for each in spec["containers"][0]["volumeMounts"]}
        for volume in spec["volumes"]:
            for key, name in secret_items(volume):
                file = Path(f"{root}{mounts[volume['name']]}/{name}")
                file.parent.mkdir(parents=True, exist_ok=True)
                pem = root / key.rpartition(".")[2]
                file.write_text(pem.read_text() if pem.exists() else "secret" * 8)
        config = find(objects, "ConfigMap")["data"]["agent.yaml"]
        (root / "agent.yaml").write_text(config.replace(" /etc/", f" {root}/etc/"))
        (root / "kubeconfig").write_text(json.dumps(KUBECONFIG))
        return run("everflame", "agent", "--config", root / "agent.yaml", "--check-config",
                   "--kubeconfig", root / "kubeconfig")

    def test_accepts_each_variant(self) -> None:
        for values in {}, SMALLEST, EVERYTHING:
            with self.subTest(values):
                self.assertIn("kubernetes", self.check_config(render(values)))

    def test_has_no_option_that_the_chart_cannot_set(self) -> None:
        options = re.findall(r"^ +(?:-\w,)? *--([a-z-]+)", run("everflame", "agent", "-h"), re.M)
        own = yaml.safe_load(find(render(EVERYTHING), "ConfigMap")["data"]["agent.yaml"])
        not_for_a_daemon_set = {"help", "config", "check_config", "pid", "children", "cgroup",
                                "all", "kubeconfig", "node_name", "insecure_no_token"}
        self.assertEqual({option.replace("-", "_") for option in options} - own.keys()
                         - SCHEMA["config"]["properties"].keys(), not_for_a_daemon_set)


class Alerts(unittest.TestCase):
    shipped = rules(yaml.safe_load((CHART / "files/alerts.yaml").read_text())["groups"])

    def test_each_fires_and_stays_quiet(self) -> None:
        cases = HERE / "alerts_test.yaml"
        run("promtool", "test", "rules", cases)
        self.assertEqual(set(re.findall(r"Everflame\w+", cases.read_text())), self.shipped.keys())

    def test_each_names_panels_and_variables_that_its_dashboard_has(self) -> None:
        boards = {board["uid"]: board for board in dashboards()}
        for name, rule in self.shipped.items():
            url = rule["annotations"]["dashboard_url"]
            board = boards[url.removeprefix("/d/").partition("?")[0]]
            panels = set(re.findall(r'"(.+?)"', rule["annotations"]["description"]))
            with self.subTest(name):
                self.assertTrue(panels)
                self.assertLessEqual(panels, {panel["title"] for panel in board["panels"]})
                self.assertLessEqual(set(re.findall(r"var-(\w+)", url)),
                                     {each["name"] for each in board["templating"]["list"]})

    def test_each_threshold_can_be_replaced(self) -> None:
        names = SCHEMA["prometheusRule"]["properties"]["alerts"]["propertyNames"]["enum"]
        changes = {name: {"threshold": 77.5} for name in names}
        rendered = render({"prometheusRule": {"enabled": True, "alerts": changes}})
        for name, rule in rules(find(rendered, "PrometheusRule")["spec"]["groups"]).items():
            self.assertEqual(rule["expr"], self.shipped[name]["expr"].rpartition(">")[0] + "> 77.5")

    def test_changed_rules_are_valid(self) -> None:
        spec = find(render(EVERYTHING), "PrometheusRule")["spec"]
        run("promtool", "check", "rules", "/dev/stdin", text=yaml.safe_dump(spec))
        changed = rules(spec["groups"])
        self.assertEqual(self.shipped.keys() - changed.keys(), {"EverflamePinnedThread"})
        rule = changed["EverflameGcCpu"]
        self.assertEqual(rule["for"], "1h")
        self.assertEqual(rule["labels"], {"severity": "critical", "team": "platform"})
        self.assertRegex(rule["annotations"]["dashboard_url"], "^https://grafana.example.com/d/")


class ApiServer(WithControlPlane):
    @classmethod
    def setUpClass(cls) -> None:
        super().setUpClass()
        run("kubectl", "create", "namespace", "profiling")
        run("kubectl", "create", "--filename", HERE / "operator-crds.yaml")
        run("kubectl", "wait", "--for", "condition=Established", "crd", "--all")

    def validate(self, objects: list[Json], *options: str) -> None:
        run("kubectl", "apply", "--server-side", "--dry-run=server", "--validate=strict",
            "--force-conflicts", *options, "--filename", "-", text=yaml.safe_dump_all(objects))

    def test_accepts_each_variant_without_a_warning(self) -> None:
        for values in {}, SMALLEST, EVERYTHING:
            with self.subTest(values):
                self.validate(render(values), "--warnings-as-errors")

    def test_accepts_the_variant_for_old_versions(self) -> None:
        self.validate(render({}, "--kube-version", "1.25.0"))

    def test_accepts_the_longest_release_name(self) -> None:
        self.validate(render(EVERYTHING, release="a.b" + "c" * 50))

    def test_refuses_a_misspelt_field(self) -> None:
        objects = render({})
        pod(objects)["spec"]["hostPid"] = True
        with self.assertRaisesRegex(CommandError, "hostPid"):
            self.validate([find(objects, "DaemonSet")])

    def test_an_upgrade_from_the_first_release_keeps_token_and_history_and_adds_tls(self) -> None:
        def lasting(name: str) -> list[Any]:
            secret, config, agents = kubectl_get(
                f"secret/{name}", f"configmap/{name}", f"daemonset/{name}")["items"]
            spec = agents["spec"]["template"]["spec"]
            places = spec["volumes"] + spec["containers"][0]["volumeMounts"]
            return [secret["data"], yaml.safe_load(config["data"]["agent.yaml"])["data_dir"],
                    [each for each in places if each["name"] == "history"]]

        # The second gives the new chart the old one's defaults.
        for name, option in ("a-everflame", "--reset-values"), ("b-everflame", "--reuse-values"):
            with self.subTest(option):
                run("helm", "install", name, HERE / "first-release.tgz")
                before = lasting(name)
                run("helm", "upgrade", name, CHART, option)
                self.assertEqual(lasting(name), before)
                config, _ = kubectl_get(f"configmap/{name}", f"secret/{name}-agent-tls")["items"]
                self.assertIn("tls_cert_file", config["data"]["agent.yaml"])

    def test_the_token_survives_an_upgrade_and_the_certificate_until_its_last_year(self) -> None:
        def upgrade(*options: str) -> tuple[str, Json, int]:
            run("helm", "upgrade", "--install", "kept", CHART, "--reuse-values", *options)
            token, tls, agents, source = kubectl_get(
                "secret/kept-everflame", "secret/kept-everflame-agent-tls", "ds/kept-everflame",
                "configmap/kept-everflame-datasource")["items"]
            self.assertEqual(data_source(source["data"])["secureJsonData"]["tlsCACert"],
                             base64.b64decode(tls["data"]["ca.crt"]).decode())
            return token["data"]["token"], tls["data"], agents["metadata"]["generation"]

        token, certificate, generation = upgrade("--set", "grafana.datasource.enabled=true")
        self.assertEqual(len(base64.b64decode(token)), 48)
        run("openssl", "x509", "-checkend", str(3649 * 86400),
            text=base64.b64decode(certificate["tls.crt"]).decode())
        self.assertEqual(upgrade("--set", "config.frequency=49"),
                         (token, certificate, generation + 1))

        run("kubectl", "annotate", "--overwrite", "secret/kept-everflame-agent-tls",
            f"everflame.io/expires={date.today() + timedelta(360)}")
        same_token, renewed, same_generation = upgrade("--force-conflicts")
        self.assertEqual((same_token, same_generation), (token, generation + 1))
        self.assertNotEqual(renewed, certificate)


if __name__ == "__main__":
    main()

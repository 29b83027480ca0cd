"""Runs every query of every dashboard, as Grafana would send it, against real servers."""
import json
import math
import re
import time
from typing import Iterator

from chart_support import CHART, Json, dashboards, eventually, main
from dashboards_cluster import ProfiledCluster

# These names have characters that mean something in a regular expression.
NARROWED = {"node": "node-1.example", "namespace": "shop", "service": "ledger.v2",
            "workload": "ledger.v2", "pod": "ledger.v2", "container": "app"}
BEGAN = time.time()  # A pod starts once, so ranges must reach back to that.


def spell(variable: Json, chosen: dict[str, str], style: str) -> str:
    """A variable's value by Grafana's rules. With no style, it is for a PromQL string."""
    values = chosen.get(variable["name"]) or variable["current"]["value"]
    values = [values] if isinstance(values, str) else values
    if values == ["$__all"]:
        return variable["allValue"]
    if style in ("pipe", "raw"):
        return "|".join(values)
    escape = {"regex": r"\\\g<0>", "": r"\\\\\g<0>"}[style]
    return "|".join(re.sub(r"[\\^$*+?.()|[\]{}]", escape, value) for value in values)


def expand(text: str, board: Json, chosen: dict[str, str]) -> str:
    own = {"__range": "5m", "__interval": "5s", "__rate_interval": "5s"}
    variables = {each["name"]: each for each in board["templating"]["list"]}

    def replace(match: re.Match[str]) -> str:
        name, _, style = match[1].strip("{}").partition(":")
        return own.get(name) or spell(variables[name], {"job": "everflame"} | chosen, style)

    return re.sub(r"\$([a-z_]+|\{[\w:]+\})", replace, text)


def targets() -> Iterator[tuple[Json, Json, Json]]:
    for board in dashboards():
        for panel in board["panels"]:
            for target in panel.get("targets", []):
                yield board, panel, target


def target_of(uid: str, title: str) -> tuple[Json, Json]:
    [found] = [(board, target) for board, panel, target in targets()
               if (board["uid"], panel["title"]) == (uid, title)]
    return found


class Dashboards(ProfiledCluster):
    def series(self, target: Json, query: str) -> list[Json]:
        """The labels of the series that hold a number."""
        query = query.replace(" or vector(0)", "")  # It would answer for a misspelt metric.
        query = query.removesuffix(" != 0")  # A healthy agent loses nothing.
        now = time.time()
        if target.get("instant"):
            found = self.ask_prometheus("query", query=query)["result"]
        else:
            found = self.ask_prometheus("query_range", query=query, start=BEGAN, end=now,
                                        step=1)["result"]
        return [each["metric"] for each in found
                if any(math.isfinite(float(value))
                       for _, value in each.get("values") or [each["value"]])]

    def profile(self, target: Json, selector: str) -> list[Json]:
        """The labels of a query's series, or the names in its flame graph."""
        now_ms = int(time.time() * 1000)
        request = {"profileTypeID": target["profileTypeId"], "labelSelector": selector,
                   "start": now_ms - 20_000, "end": now_ms}
        if target["queryType"] == "profile":
            answer = self.ask_agent("SelectMergeStacktraces",
                                    request | {"maxNodes": target["maxNodes"]})
            return [{"name": name} for name in answer.get("flamegraph", {}).get("names", [])[1:]]
        answer = self.ask_agent("SelectSeries", request | {
            "groupBy": target["groupBy"], "limit": target["limit"], "step": 10})
        return [{label["name"]: label.get("value") for label in each["labels"]}
                for each in answer.get("series", []) if each.get("points") and "labels" in each]

    def answer(self, board: Json, target: Json, chosen: dict[str, str]) -> list[Json]:
        if "expr" in target:
            return self.series(target, expand(target["expr"], board, chosen))
        return self.profile(target, expand(target["labelSelector"], board, chosen))

    def answers(self, chosen: dict[str, str]) -> dict[str, list[Json]]:
        """Waits until every query has data, with the labels that its legend shows."""
        found: dict[str, list[Json]] = {}

        def ask_the_rest() -> None:
            missing = []
            for board, panel, target in targets():
                name = f"{board['uid']}: {panel['title']}: {target['refId']}"
                shown = set(re.findall(r"{{(\w+)}}", target.get("legendFormat", "")))
                found[name] = found.get(name) or self.answer(board, target, chosen)
                if not any(shown <= labels.keys() for labels in found[name]):
                    missing.append(name)
                    del found[name]
            self.assertFalse(missing)

        eventually(ask_the_rest)
        return found

    def test_every_query_has_data_for_all(self) -> None:
        found = self.answers({})
        print(len(found), "queries have data")
        board, target = target_of("everflame-cluster", "CPU flame graph")
        eventually(lambda: self.assertIn({"name": "at_the_bottom"}, self.answer(board, target, {})))

    def test_every_query_has_data_for_one_pod_and_none_of_another(self) -> None:
        found = self.answers(NARROWED)
        self.assertNotRegex(json.dumps(found), "cruncher|at_the_bottom")
        self.assertCountEqual([labels["phase"] for labels in self.series(
            {"instant": True}, 'everflame_pod_phase_seconds_count{namespace="shop"} == 1')],
            ["scheduled", "started", "initialized", "containers_ready", "ready", "total"])

    def test_every_variable_offers_the_real_names(self) -> None:
        chosen = NARROWED | {"job": "everflame"}
        for board in dashboards():
            for variable in board["templating"]["list"]:
                if match := re.fullmatch(r"label_values\((.+), (\w+)\)", variable["query"]):
                    query = {"match[]": expand(match[1], board, chosen)}
                    route = f"label/{match[2]}/values"
                    eventually(lambda: self.assertIn(chosen[variable["name"]],
                                                     self.ask_prometheus(route, **query)))

    def test_a_pods_first_start_is_counted_once_and_in_full(self) -> None:
        def value(title: str) -> list[str]:
            board, target = target_of("everflame-pod-starts", title)
            found = self.ask_prometheus("query", query=expand(target["expr"], board, {}))["result"]
            return [each["value"][1] for each in found]

        eventually(lambda: self.assertEqual(value("Pods started"), ["2"]))
        self.assertEqual(value("Mean start"), ["5"])

    def test_an_agent_that_is_down_shows_beside_the_workloads(self) -> None:
        board, target = target_of("everflame-cluster", "Agents down")

        def down(chosen: dict[str, str]) -> list[str]:
            found = self.ask_prometheus("query", query=expand(target["expr"], board, chosen))
            return [each["value"][1] for each in found["result"]]

        eventually(lambda: self.assertEqual((down({}), down(NARROWED)), (["1"], ["0"])))

    def test_a_legend_of_profile_series_has_only_the_labels_value(self) -> None:
        for _, panel, target in targets():
            for label in target.get("groupBy", []):
                self.assertEqual(panel["fieldConfig"]["defaults"].get("displayName"),
                                 "${__field.labels." + label + "}")

    def test_the_agents_pod_lends_its_labels_to_nothing(self) -> None:
        query = "count by (namespace, pod, container) (everflame_thread_state_seconds_total)"
        eventually(lambda: self.assertCountEqual(
            self.series({"instant": True}, query),
            [{}, {"namespace": "shop", "pod": "ledger.v2", "container": "app"},
             {"namespace": "batch", "pod": "cruncher", "container": "app"}]))

    def test_a_jvms_metrics_have_its_pods_labels(self) -> None:
        query = ("count by (namespace, pod, container, service_name) "
                 '({__name__=~"everflame_jvm_.+"})')
        eventually(lambda: self.assertEqual(self.series({"instant": True}, query), [
            {"namespace": "shop", "pod": "ledger.v2", "container": "app",
             "service_name": "ledger.v2"}]))

    def test_every_alert_reads_series_that_exist(self) -> None:
        rules = (CHART / "files/alerts.yaml").read_text()
        for selector in set(re.findall(r"\b(?:everflame_\w+|up(?={))(?:{.*?})?", rules)):
            eventually(lambda: self.assertTrue(self.series({"instant": True}, selector), selector))


if __name__ == "__main__":
    main()

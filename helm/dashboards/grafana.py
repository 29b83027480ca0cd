"""The parts of Grafana's dashboard JSON that Everflame's dashboards use."""
from string import ascii_uppercase
from typing import Any, NamedTuple, Sequence

Json = dict[str, Any]

METRICS = {"type": "prometheus", "uid": "${metrics}"}
PROFILES = {"type": "grafana-pyroscope-datasource", "uid": "${profiles}"}

# A state or an activity has one colour everywhere.
COLOURS = {
    "running": "green", "runqueue": "orange", "lock": "red", "disk": "blue", "gc_pause": "purple",
    "safepoint": "light-purple", "network": "light-blue", "app": "green", "gc": "purple",
    "jit": "yellow", "vm": "blue", "stopped": "dark-red", "throttled": "dark-yellow",
}
OUTCOME_COLOURS = {"complete|.*success": "green", ".*(error|denied|rejected|dropped)": "red"}

HEADINGS = {"service_name": "Service", "syscall": "System call"}

COUNTED = "cores", "threads", "pods"  # Units that Grafana lacks, and that label the axis instead.


class Column(NamedTuple):
    title: str
    query: Json
    unit: str
    decimals: int = 2


def metric(expression: str, legend: str = "") -> Json:
    return {"datasource": METRICS, "expr": expression, "legendFormat": legend or "__auto"}


def instant(expression: str, legend: str = "") -> Json:
    return metric(expression, legend) | {"instant": True, "range": False}


def override(name: str, properties: Json, matcher: str = "byName") -> Json:
    return {"matcher": {"id": matcher, "options": name},
            "properties": [{"id": key, "value": value} for key, value in properties.items()]}


def colour(name: str) -> Json:
    return {"color": {"mode": "fixed", "fixedColor": name}}


def panel(kind: str, title: str, description: str, queries: Sequence[Json], width: int,
          height: int) -> Json:
    return {
        "type": kind, "title": title, "description": description,
        "gridPos": {"w": width, "h": height}, "datasource": queries[0]["datasource"],
        "targets": [query | {"refId": name} for name, query in zip(ascii_uppercase, queries)],
    }


def row(title: str) -> Json:
    return {"type": "row", "title": title, "collapsed": False, "panels": [],
            "gridPos": {"w": 24, "h": 1}}


def stat(title: str, description: str, expression: str, unit: str = "short",
         warn_at: float | None = None, width: int = 4) -> Json:
    steps: list[Json] = [{"color": "text", "value": None}]
    if warn_at is not None:
        steps = [{"color": "green", "value": None}, {"color": "orange", "value": warn_at}]
    defaults: Json = {"unit": unit, "thresholds": {"mode": "absolute", "steps": steps}}
    if unit in COUNTED:
        defaults |= {"unit": f"suffix: {unit}", "decimals": 2}
    return panel("stat", title, description, [instant(expression)], width, 3) | {
        "fieldConfig": {"defaults": defaults, "overrides": []},
        "options": {"reduceOptions": {"calcs": ["lastNotNull"]}, "graphMode": "none",
                    "text": {"valueSize": 36}},
    }


def series_colours(legend: str) -> list[Json]:
    if legend in ("{{state}}", "{{activity}}"):
        return [override(name, colour(each)) for name, each in COLOURS.items()]
    if "{{outcome}}" in legend:
        return [override(f"/^({pattern})$/", colour(each), "byRegexp")
                for pattern, each in OUTCOME_COLOURS.items()]
    return []


def graph(title: str, description: str, *queries: Json, unit: str = "", stacked: bool = False,
          width: int = 12, style: str = "line", empty: str = "", full: float | None = None,
          figures: Sequence[str] = ("mean", "max"), dashed: str = "") -> Json:
    """`empty` replaces "No data", and the axis reaches at least `full`.

    A wide graph's legend has `figures`. Series whose names end in `dashed` are drawn so.
    """
    custom: Json = {"drawStyle": style, "fillOpacity": 60 if stacked else 0,
                    "lineWidth": 1 if stacked else 2, "showPoints": "never",
                    "stacking": {"mode": "normal" if stacked else "none"}}
    if style == "points":
        custom |= {"pointSize": 8, "showPoints": "always"}
    if style == "bars":  # A value is that of the step before it.
        custom |= {"barAlignment": -1, "barWidthFactor": 0.9, "lineWidth": 0, "fillOpacity": 80}
    if full or unit == "percentunit":
        custom["axisSoftMax"] = full or 0.01  # Or a graph of zeros reaches up to 10000 %.
    if unit in COUNTED:
        custom["axisLabel"], unit = unit, "short"
        # Or the legend has numbers such as 0.0000162.
        queries = tuple(query | {"expr": f"round({query['expr']}, 0.001)"} for query in queries)
    defaults: Json = {"min": 0, "custom": custom, "color": {"mode": "palette-classic"}}
    defaults |= {key: value for key, value in [("unit", unit), ("noValue", empty)] if value}
    overrides = series_colours(queries[0].get("legendFormat", ""))
    if dashed:
        line = {"custom.lineStyle": {"fill": "dash", "dash": [6, 6]}, "custom.lineWidth": 1}
        overrides.append(override(f"/.*{dashed}$/", line, "byRegexp"))
    legend: Json = {"showLegend": True, "displayMode": "list", "placement": "bottom"}
    if width >= 12:
        legend |= {"displayMode": "table", "placement": "right", "calcs": figures}
    if width >= 12 and "mean" in figures:
        legend |= {"sortBy": "Mean", "sortDesc": True}
    return panel("timeseries", title, description, queries, width, 9 if width >= 12 else 8) | {
        "fieldConfig": {"defaults": defaults, "overrides": overrides},
        "options": {"legend": legend, "tooltip": {"mode": "multi", "sort": "desc"}},
    }


def profile_graph(title: str, description: str, profile_type: str, selector: str, label: str,
                  width: int = 12, empty: str = "") -> Json:
    """The data source gives the unit, and the agent puts the largest series first.

    A step without work has no point, which a line would bridge and a mean would skip.
    """
    query = {"datasource": PROFILES, "queryType": "metrics", "profileTypeId": profile_type,
             "labelSelector": selector, "groupBy": [label], "limit": 10}
    made = graph(title, description, query, stacked=True, width=width, style="bars", empty=empty,
                 figures=["max"])
    # Otherwise Grafana puts the sample type before each name, as in "cpu worker-1".
    made["fieldConfig"]["defaults"]["displayName"] = f"${{__field.labels.{label}}}"
    return made


def table(title: str, description: str, labels: str, *columns: Column, width: int = 24,
          height: int = 10, link: str = "") -> Json:
    """Joins the columns by `labels`, and sorts by the first. `link` is for the last label."""
    queries = [column.query | {"format": "table"} for column in columns]
    keys = labels.split(", ")
    names = [f"Value #{name}" for name in ascii_uppercase] if len(columns) > 1 else ["Value"]
    fields: dict[str, Json] = {
        key: {"displayName": HEADINGS.get(key, key.title()), "custom.filterable": True}
        for key in keys}
    for name, column in zip(names, columns):
        fields[name] = {"displayName": column.title, "unit": column.unit,
                        "decimals": column.decimals, "noValue": "-"}
    fields[names[0]] |= colour("blue") | {
        "min": 0, "custom.cellOptions": {"type": "gauge", "mode": "basic",
                                         "valueDisplayMode": "text"}}
    if len(columns) == 1:  # The first label takes the rest, for functions have long names.
        for name in keys[-1], names[0]:
            fields[name]["custom.width"] = 160
    if link:
        fields[keys[-1]]["links"] = [{"title": "Open", "url": link}]
    order = {name: index for index, name in enumerate(fields)}
    return panel("table", title, description, queries, width, height) | {
        "transformations": [
            {"id": "merge", "options": {}},
            {"id": "organize", "options": {"excludeByName": {"Time": True}, "indexByName": order}}],
        "fieldConfig": {"defaults": {"fieldMinMax": True},
                        "overrides": [override(name, each) for name, each in fields.items()]},
        "options": {"sortBy": [{"displayName": columns[0].title, "desc": True}]},
    }


def flame_graph(title: str, description: str, profile_type: str, selector: str) -> Json:
    query = {"datasource": PROFILES, "queryType": "profile", "profileTypeId": profile_type,
             "labelSelector": selector, "groupBy": [], "maxNodes": 8192}
    return panel("flamegraph", title, description, [query], 24, 18)


def source_variable(name: str, source: Json) -> Json:
    return {"type": "datasource", "name": name, "label": name.title(), "query": source["type"]}


def label_variable(name: str, series: str, label: str = "") -> Json:
    """All is a pattern that also matches a missing label, as on processes outside pods."""
    return {"type": "query", "name": name, "label": name.title(), "datasource": METRICS,
            "query": f"label_values({series}, {label or name})", "refresh": 2, "sort": 1,
            "multi": True, "includeAll": True, "allValue": ".*",
            "current": {"text": ["All"], "value": ["$__all"]}}


def choice_variable(name: str, description: str, chosen: list[str], others: list[str]) -> Json:
    return {"type": "custom", "name": name, "label": name.title(), "description": description,
            "query": ",".join(chosen + others), "multi": True,
            "current": {"text": chosen, "value": chosen},
            "options": [{"text": value, "value": value, "selected": value in chosen}
                        for value in chosen + others]}


def pattern_variable(name: str, description: str) -> Json:
    return {"type": "textbox", "name": name, "label": name.title(), "description": description,
            "query": ".*", "current": {"text": ".*", "value": ".*"}}


def lay_out(panels: list[Json]) -> list[Json]:
    """Fills lines of 24 columns from the left."""
    placed = []
    left = top = bottom = 0
    for number, each in enumerate(panels, 1):
        size = each["gridPos"]
        if left + size["w"] > 24:
            left, top = 0, bottom
        placed.append(each | {"id": number, "gridPos": size | {"x": left, "y": top}})
        left += size["w"]
        bottom = max(bottom, top + size["h"])
    return placed


def dashboard(name: str, title: str, description: str, variables: list[Json], panels: list[Json],
              start: str = "now-1h") -> Json:
    sources = [source_variable("metrics", METRICS)]
    if any(each.get("datasource") == PROFILES for each in panels):
        sources.append(source_variable("profiles", PROFILES))
    return {
        "uid": f"everflame-{name}", "title": f"Everflame / {title}", "description": description,
        "tags": ["everflame"], "schemaVersion": 39, "graphTooltip": 1,
        "time": {"from": start, "to": "now"},
        "refresh": "",  # A refresh would ask every node again, and undo a flame graph's zoom.
        "links": [{"type": "dashboards", "title": "Everflame", "tags": ["everflame"],
                   "asDropdown": False, "includeVars": True, "keepTime": True}],
        "templating": {"list": sources + variables}, "panels": lay_out(panels),
    }

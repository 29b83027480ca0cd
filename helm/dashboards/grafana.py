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
    "jit": "yellow", "vm": "blue", "stopped": "dark-red",
}


class Column(NamedTuple):
    title: str
    query: Json
    unit: str


def metric(expression: str, legend: str = "") -> Json:
    return {"datasource": METRICS, "expr": expression, "legendFormat": legend or "__auto"}


def instant(expression: str, legend: str = "") -> Json:
    return metric(expression, legend) | {"instant": True, "range": False}


def profile_series(profile_type: str, selector: str, label: str) -> Json:
    return {"datasource": PROFILES, "queryType": "metrics", "profileTypeId": profile_type,
            "labelSelector": selector, "groupBy": [label], "limit": 10}


def override(name: str, properties: Json) -> Json:
    return {"matcher": {"id": "byName", "options": name},
            "properties": [{"id": key, "value": value} for key, value in properties.items()]}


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
         warn_at: float | None = None) -> Json:
    steps: list[Json] = [{"color": "text", "value": None}]
    if warn_at is not None:
        steps = [{"color": "green", "value": None}, {"color": "orange", "value": warn_at}]
    return panel("stat", title, description, [instant(expression)], 4, 4) | {
        "fieldConfig": {"defaults": {"unit": unit,
                                     "thresholds": {"mode": "absolute", "steps": steps}},
                        "overrides": []},
        "options": {"reduceOptions": {"calcs": ["lastNotNull"]}, "graphMode": "none"},
    }


def graph(title: str, description: str, *queries: Json, unit: str = "", stacked: bool = False,
          width: int = 12, style: str = "line") -> Json:
    """Profile series take no unit: the data source gives them one."""
    custom = {"drawStyle": style, "fillOpacity": 60 if stacked else 8, "lineWidth": 1,
              "showPoints": "auto", "stacking": {"mode": "normal" if stacked else "none"}}
    legends = {query.get("legendFormat") for query in queries}
    colours = COLOURS if legends & {"{{state}}", "{{activity}}"} else {}
    legend: Json = {"showLegend": True, "displayMode": "list", "placement": "bottom"}
    if width >= 12:
        legend |= {"displayMode": "table", "placement": "right", "calcs": ["mean", "max"],
                   "sortBy": "Mean", "sortDesc": True}
    return panel("timeseries", title, description, queries, width, 8) | {
        "fieldConfig": {
            "defaults": {"min": 0, "custom": custom} | ({"unit": unit} if unit else {}),
            "overrides": [override(name, {"color": {"mode": "fixed", "fixedColor": colour}})
                          for name, colour in colours.items()]},
        "options": {"legend": legend, "tooltip": {"mode": "multi", "sort": "desc"}},
    }


def table(title: str, description: str, *columns: Column, width: int = 24,
          link: tuple[str, str] | None = None) -> Json:
    """Joins the columns by their labels, and sorts by the first. `link` is a label and its URL."""
    queries = [column.query | {"format": "table"} for column in columns]
    names = [f"Value #{name}" for name in ascii_uppercase] if len(columns) > 1 else ["Value"]
    overrides = [override(name, {"displayName": column.title, "unit": column.unit, "decimals": 2})
                 for name, column in zip(names, columns)]
    if link:
        overrides.append(override(link[0], {"links": [{"title": "Open", "url": link[1]}]}))
    return panel("table", title, description, queries, width, 10) | {
        "transformations": [{"id": "merge", "options": {}},
                            {"id": "organize", "options": {"excludeByName": {"Time": True}}}],
        "fieldConfig": {"defaults": {"custom": {"filterable": True}}, "overrides": overrides},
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

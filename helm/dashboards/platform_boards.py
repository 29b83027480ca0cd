"""The dashboards about pod starts, and about the agents themselves."""
from grafana import (Column, Json, dashboard, graph, instant, label_variable, metric, row, stat,
                     table)

PHASES = {
    "scheduled": "Scheduling",
    "started": "Reaching the kubelet",
    "initialized": "Init containers",
    "containers_ready": "Images and readiness",
    "ready": "Readiness gates",
}
PHASE_SECONDS = "everflame_pod_phase_seconds"


def starts(part: str, phase: str, over: str, labels: str = "") -> str:
    """A node's first start of a workload begins a series above zero, which increase() misses."""
    series = (f'{PHASE_SECONDS}_{part}{{namespace=~"$namespace", workload=~"$workload", '
              f'node=~"$node", phase="{phase}"}}')
    return (f"sum by ({labels}) (increase({series}[{over}]) and {series} offset {over} "
            f"or max_over_time({series}[{over}]))")


def mean_start(phase: str, over: str, labels: str = "") -> str:
    return f"{starts('sum', phase, over, labels)} / ({starts('count', phase, over, labels)} > 0)"


def start_quantile(quantile: float, over: str) -> str:
    return f"histogram_quantile({quantile}, {starts('bucket', 'total', over, 'le')})"


def starts_table(title: str, description: str, labels: str) -> Json:
    count = starts("count", "total", "$__range", labels)
    return table(title, description, labels,
                 *(Column(name, instant(mean_start(phase, "$__range", labels)), "suffix: s", 1)
                   for phase, name in ({"total": "Total"} | PHASES).items()),
                 Column("Pods", instant(f"round({count}) > 0"), "short", 0), height=9)


def pod_starts() -> Json:
    count = PHASE_SECONDS + "_count"
    estimate = "From creation to ready, estimated from a histogram's buckets."
    step = {"interval": "5m"}
    return dashboard("pod-starts", "Pod starts", "Where the time from creation to ready goes.", [
        label_variable("namespace", count),
        label_variable("workload", count + '{namespace=~"$namespace"}'),
        label_variable("node", count),
    ], [
        stat("Pods started", "Those that became ready in the range.",
             f"round({starts('count', 'total', '$__range')})"),
        stat("Mean start", "From creation to ready.", mean_start("total", "$__range"), "s"),
        stat("Median start", estimate, start_quantile(0.5, "$__range"), "s", warn_at=120),
        stat("90th percentile", estimate, start_quantile(0.9, "$__range"), "s"),
        stat("99th percentile", estimate, start_quantile(0.99, "$__range"), "s"),
        stat("Mean scheduling", "From creation until the pod had a node. This includes waiting "
             "for a new one.", mean_start("scheduled", "$__range"), "s"),
        graph("Mean time in each phase", "Kubernetes gives these times in whole seconds. Images "
              "and readiness covers pulling, starting and passing the readiness probe.",
              *(metric(mean_start(phase, "$__interval"), name) for phase, name in PHASES.items()),
              unit="s", stacked=True, width=24, style="bars") | step,
        graph("Time to ready", estimate, metric(start_quantile(0.5, "$__interval"), "median"),
              metric(start_quantile(0.9, "$__interval"), "90th percentile"), unit="s",
              style="points") | step,
        graph("Starts by namespace", "Pods that became ready in each step.",
              metric(f"round({starts('count', 'total', '$__interval', 'namespace')}) > 0",
                     "{{namespace}}"), unit="pods", stacked=True, style="bars",
              figures=["sum"]) | step,
        starts_table("By workload", "Means over the range.", "namespace, workload"),
        starts_table("By node", "Means over the range. A slow node has a cold image cache, a slow "
                     "disk or a busy kubelet.", "node"),
    ], start="now-6h")


def own(name: str, *matchers: str) -> str:
    """Other programs export process_* too, so the job matters."""
    return name + "{" + ", ".join(['job=~"$job"', 'node=~"$node"', *matchers]) + "}"


def own_rate(name: str, *matchers: str, over: str = "$__rate_interval") -> str:
    return f"rate({own(name, *matchers)}[{over}])"


def highest(title: str, description: str, expression: str, unit: str, width: int = 8,
            full: float | None = None, empty: str = "") -> Json:
    """Chooses them over the whole range; topk alone would choose at each step."""
    each = f"max by (node) ({expression})"
    query = f"{each} and topk(10, max_over_time({each}[$__range:$__interval] @ end()))"
    return graph(title, f"{description} The ten highest nodes.", metric(query, "{{node}}"),
                 unit=unit, width=width, full=full, empty=empty)


def counted(title: str, description: str, name: str, *labels: str, width: int = 8) -> Json:
    """Leaves out what did not happen in the range."""
    legend = " ".join(f"{{{{{label}}}}}" for label in labels)
    total = f"sum by ({', '.join(labels)})"
    query = (f"{total} ({own_rate(name)}) "
             f"and {total} (increase({own(name)}[$__range] @ end())) != 0")
    return graph(title, description, metric(query, legend), unit="suffix:/s", width=width,
                 empty="None in this range")


def agent_headlines() -> list[Json]:
    def recent(name: str, *matchers: str) -> str:
        return f"sum({own_rate(name, *matchers, over='5m')})"

    taken, lost = recent("everflame_samples_total"), recent("everflame_samples_lost_total")
    complete = recent("everflame_samples_total", 'outcome="complete"')
    return [
        stat("Agents up", "Those that Prometheus reaches.", f"sum({own('up')})"),
        stat("Agents down", "Those that it does not.", f"sum(1 - {own('up')})", warn_at=1),
        stat("CPU per agent", "The mean share of one core, without the BPF programs.",
             f"avg({own_rate('process_cpu_seconds_total', over='5m')})", "percentunit"),
        stat("Largest agent", "Resident memory.", f"max({own('process_resident_memory_bytes')})",
             "bytes"),
        stat("Complete stacks", "Those that reach their thread's root.", f"{complete} / {taken}",
             "percentunit"),
        stat("Samples lost", "Those that are in no profile.", f"{lost} / ({lost} + {taken})",
             "percentunit", warn_at=0.01),
    ]


def agent_sampling() -> list[Json]:
    frequency = own("everflame_sampling_frequency_hertz")
    return [
        row("Sampling"),
        counted("Samples", "By how the walk ended. too_deep asks for a higher max_depth.",
                "everflame_samples_total", "outcome"),
        counted("Lost samples", "ring_full and waits_shed: the agent did not read the kernel's "
                "ring in time. naming_too_slow: it read them, but could not name them in time.",
                "everflame_samples_lost_total", "reason"),
        counted("Other discards", "Whatever else a limit or a fault dropped. allocations_thinned "
                "is normal: the samples that remain weigh more.",
                "everflame_discarded_total", "reason"),
        graph("Frequency", "An agent under pressure lowers its rate, and weighs samples more.",
              metric(f"min({frequency})", "lowest"), metric(f"max({frequency})", "highest"),
              unit="hertz", width=8),
        highest("Wait threshold", "Shorter waits are sampled, and longer ones all kept.",
                own("everflame_wait_threshold_seconds"), "s"),
        highest("Threads", "Those being profiled.", own("everflame_tracked_threads"), "short"),
    ]


def agent() -> Json:
    oldest = own("everflame_history_oldest_timestamp_seconds")
    youngest = f"max by (node) (last_over_time({oldest}[$__range] @ end()))"
    queue = f"{own('everflame_export_queue_bytes')} / {own('everflame_export_queue_limit_bytes')}"
    any_agent = "everflame_tracked_threads"
    return dashboard("agent", "Agents", "What the profiler costs, and whether it is healthy.", [
        label_variable("job", any_agent) | {"multi": False, "includeAll": False, "current": {}},
        label_variable("node", 'up{job=~"$job"}'),
    ], [
        *agent_headlines(),
        row("Cost"),
        highest("CPU", "The agent's share of one core.", own_rate("process_cpu_seconds_total"),
                "percentunit"),
        highest("CPU of the BPF programs", "Paid by the profiled threads, as a share of one core. "
                "Needs the portable capabilities.", own_rate("everflame_bpf_cpu_seconds_total"),
                "percentunit", empty="Needs the portable capabilities"),
        highest("Memory", "Resident. The pod's limit also counts the BPF maps.",
                own("process_resident_memory_bytes"), "bytes"),
        highest("Memory limit in use", "From 70 % of memory_limit, an agent gives up detail.",
                f"{own('everflame_memory_used_bytes')} / {own('everflame_memory_limit_bytes')}",
                "percentunit", width=12, full=1),
        counted("Shed for memory", "What gave way to memory_limit. Only samples loses time.",
                "everflame_memory_sheds_total", "what", width=12),
        *agent_sampling(),
        row("History, stores and Kubernetes"),
        highest("History size", "On disk.", own("everflame_history_disk_bytes"), "bytes"),
        graph("History reach", "How far back the ten shortest histories go.",
              metric(f"min by (node) (time() - {oldest}) and topk(10, {youngest})", "{{node}}"),
              unit="s", width=8),
        counted("API server requests", "Lists and watches of pods. A steady agent makes few.",
                "everflame_kubernetes_requests_total", "outcome"),
        counted("Pushes", "Requests to stores, if any are configured. rejected, dropped and "
                "expired ones are lost.", "everflame_exports_total", "exporter", "outcome"),
        highest("Push queue", "When it is full, the oldest requests are dropped.", queue,
                "percentunit", full=1, empty="No store is configured"),
        highest("Pods", "Those that the agent knows.", own("everflame_kubernetes_pods"), "short"),
    ])

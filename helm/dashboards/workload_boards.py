"""The dashboards about what is profiled: the cluster, one workload, and JVMs."""
from grafana import (Column, Json, choice_variable, dashboard, flame_graph, graph, instant,
                     label_variable, metric, pattern_variable, profile_graph, row, stat, table)

CPU = "process_cpu:cpu:nanoseconds:cpu:nanoseconds"
OFF_CPU = "off_cpu:off_cpu:nanoseconds::"
ALLOCATION = "memory:alloc_space:bytes:space:bytes"

CPU_SECONDS = "everflame_cpu_seconds_total"
STATE_SECONDS = "everflame_thread_state_seconds_total"
BUSIEST = "everflame_busiest_thread_cpu_ratio"
ALLOCATED = "everflame_jvm_allocated_bytes_total"
PAUSES = "everflame_jvm_gc_pause_seconds"

# In these a thread waits for work or for time to pass, which would dwarf all else.
WAITING_CALLS = ("futex.*|epoll_p?wait2?|p?poll|p?select6?|(clock_)?nanosleep|wait4|waitid|pause|"
                 "rt_sig(timedwait|suspend)|accept4?|read|recv(from|m?msg)|restart_syscall|"
                 "io_uring_enter|.other.")

NO_STACK = " [no stack] is the time of threads that ran too little to be sampled."

WAITS = choice_variable(
    "waits", "The states to show. Those left out at first are mostly threads that wait for work.",
    ["runqueue", "throttled", "lock", "disk", "gc_pause", "safepoint", "stopped"],
    ["network", "pipe", "poll", "sleep", "idle", "other"])


def by_pod(expression: str, suffix: str = "") -> Json:
    """Processes outside pods have no pod, so their service stands in."""
    for label in "service_name", "pod":
        expression = f'label_replace({expression}, "name", "$1", "{label}", "(.+)")'
    return metric(expression, "{{name}}" + suffix)


class Scope:
    """The variables that narrow a dashboard, each by those before it, and queries within them."""

    def __init__(self, source: str, *names: str) -> None:
        self.labels = {name: "service_name" if name == "service" else name for name in names}
        self.variables: list[Json] = []
        self.matchers: list[str] = []
        for name, label in self.labels.items():
            self.variables.append(label_variable(name, self.series(source), label))
            self.matchers.append(f'{label}=~"${name}"')

    def series(self, name: str, *matchers: str) -> str:
        inside = ", ".join([*self.matchers, *matchers])
        return f"{name}{{{inside}}}" if inside else name

    def rate(self, name: str, *matchers: str, over: str = "$__rate_interval") -> str:
        return f"rate({self.series(name, *matchers)}[{over}])"

    def selector(self, *matchers: str) -> str:
        """Backquotes keep the backslashes with which Grafana escapes a value."""
        own = [f"{label}=~`${{{name}:regex}}`" for name, label in self.labels.items()]
        return "{" + ", ".join([*own, *matchers]) + "}"

    def top(self, labels: str, name: str, *matchers: str) -> str:
        """The ten that are largest over the whole range; topk alone would choose at each step."""
        whole = f"increase({self.series(name, *matchers)}[$__range] @ end())"
        return (f"sum by ({labels}) ({self.rate(name, *matchers)}) "
                f"and topk(10, sum by ({labels}) ({whole}))")

    def top_gauge(self, total: str, name: str, ranked_by: str = "") -> str:
        """The same for a gauge, by pod."""
        total += " by (service_name, pod)"
        whole = f"avg_over_time({self.series(ranked_by or name)}[$__range] @ end())"
        return f"{total} ({self.series(name)}) and topk(10, {total} ({whole}))"

    def mean(self, labels: str, name: str, *matchers: str) -> Json:
        return instant(f"sum by ({labels}) ({self.rate(name, *matchers, over='$__range')})")


def time_by_state(scope: Scope, width: int) -> Json:
    rate = scope.rate(STATE_SECONDS, 'state=~"running|${waits:pipe}"')
    return graph("Time by state", "The mean number of threads in each state. Waits chooses the "
                 "states beside running.", metric(f"sum by (state) ({rate})", "{{state}}"),
                 unit="threads", stacked=True, width=width)


def throttled(scope: Scope) -> Json:
    return graph("Throttled by a CPU limit", "Threads that a quota held back, in the ten worst "
                 "pods. Empty while no limit is reached.",
                 by_pod(scope.top("service_name, pod", STATE_SECONDS, 'state="throttled"')),
                 unit="threads", width=8)


def top_functions(scope: Scope) -> Json:
    used = scope.series("everflame_function_cpu_seconds_total", 'function!="[no stack]"')
    query = f"topk(25, sum by (function, service_name) (increase({used}[$__range])) > 0)"
    return table("Top functions", "Own CPU time in the range, of each container's ten hottest "
                 "functions. The flame graph has all.", "function, service_name",
                 Column("CPU time", instant(query), "s", 1), width=12)


def top_system_calls(scope: Scope) -> Json:
    spent = scope.series("everflame_syscall_seconds_total", f'syscall!~"{WAITING_CALLS}"')
    query = f"topk(25, sum by (syscall, service_name) (increase({spent}[$__range])) > 0)"
    return table("Top system calls", "Time in the range, on or off the CPU. Calls in which idle "
                 "threads sit, such as futex, epoll_wait and read, are left out.",
                 "syscall, service_name", Column("Time", instant(query), "s", 1), width=12)


def headlines(scope: Scope) -> list[Json]:
    def threads(states: str) -> str:
        rate = scope.rate(STATE_SECONDS, f'state=~"{states}"', over="5m")
        return f"sum({rate}) or vector(0)"

    busiest = scope.series(BUSIEST)
    agents = "last_over_time(everflame_tracked_threads[$__range])"
    return [
        stat("Containers", "Those with threads in the last five minutes, and the nodes' own "
             "services.", f"count({busiest})", width=3),
        stat("CPU in use", "Mean of the last five minutes.", threads("running"), "cores",
             width=3),
        stat("Waiting for a CPU", "Threads that could run, but met a CPU limit or a crowded node. "
             "Mean of the last five minutes.", threads("runqueue|throttled"), "threads"),
        stat("Waiting for a lock", "Mean of the last five minutes.", threads("lock"), "threads"),
        stat("Waiting for a disk", "Mean of the last five minutes.", threads("disk"), "threads"),
        stat("Pinned threads", "Containers whose busiest thread ran over 90 % of the last five "
             "minutes. More cores will not help these.",
             f"sum(avg_over_time({busiest}[5m]) > bool 0.9)", warn_at=1, width=3),
        stat("Agents down", "The flame graphs and the newest metrics lack their nodes.",
             f'sum(1 - up{{node=~"$node"}} and on (job) {agents})', warn_at=1, width=3),
    ]


def workloads_table(scope: Scope) -> Json:
    labels = "namespace, service_name"

    def threads(title: str, state: str) -> Column:
        return Column(title, scope.mean(labels, STATE_SECONDS, f'state="{state}"'), "short")

    busiest = f"max by ({labels}) (avg_over_time({scope.series(BUSIEST)}[$__range]))"
    link = ("/d/everflame-workload?${__url_time_range}&${metrics:queryparam}&${profiles:queryparam}"
            "&${node:queryparam}&var-namespace=${__data.fields.namespace}"
            "&var-service=${__value.raw:percentencode}")
    return table("Workloads", "Means over the range; waits are in threads. Services of the nodes "
                 "have no namespace. Click a name for its dashboard.", labels,
                 threads("Cores", "running"), threads("Throttled", "throttled"),
                 threads("In the run queue", "runqueue"), threads("For a lock", "lock"),
                 threads("For a disk", "disk"),
                 Column("Busiest thread", instant(busiest), "percentunit", 0), link=link)


def off_cpu_flame_graph(scope: Scope, *matchers: str) -> Json:
    return flame_graph("Off-CPU flame graph", "Where threads waited, in the states that Waits "
                       "chooses. Add network to see calls to other services.", OFF_CPU,
                       scope.selector("state=~`${waits:pipe}`", *matchers))


def cluster() -> Json:
    scope = Scope(BUSIEST, "node", "namespace")
    starved = scope.top("node", STATE_SECONDS, 'state="runqueue"')
    return dashboard("cluster", "Cluster", "Which workloads use the cluster, and which wait.", [
        *scope.variables, WAITS,
    ], [
        *headlines(scope),
        graph("CPU by workload", "Cores used by the ten largest.",
              metric(scope.top("namespace, service_name", CPU_SECONDS),
                     "{{namespace}} {{service_name}}"), unit="cores", stacked=True),
        time_by_state(scope, 12),
        graph("CPU by node", "Cores used on the ten busiest.",
              metric(scope.top("node", CPU_SECONDS), "{{node}}"), unit="cores", width=8),
        graph("Waiting for a CPU, by node", "Threads in the run queue, on the ten most crowded "
              "nodes. CPU limits are not the cause.", metric(starved, "{{node}}"), unit="threads",
              width=8),
        throttled(scope),
        workloads_table(scope),
        row("Code"),
        top_functions(scope),
        top_system_calls(scope),
        flame_graph("CPU flame graph", "All code that ran. A library that is small in every "
                    "service adds up in the table." + NO_STACK, CPU, scope.selector()),
        off_cpu_flame_graph(scope),
    ], start="now-15m")


def workload() -> Json:
    scope = Scope(BUSIEST, "node", "namespace", "service", "pod", "container")
    thread = "thread=~`${thread:raw}`"
    busiest = scope.top_gauge("max", BUSIEST)
    return dashboard("workload", "Workload", "Where one workload's time goes.", [
        *scope.variables, WAITS,
        pattern_variable("thread", "A regular expression for thread names. It narrows the panels "
                         "under On the CPU and Off the CPU."),
    ], [
        *headlines(scope),
        time_by_state(scope, 24),
        graph("CPU by pod", "Cores used by the ten largest. A flat top is a CPU limit, and one pod "
              "above its peers is skew.", by_pod(scope.top("service_name, pod", CPU_SECONDS)),
              unit="cores", width=8),
        throttled(scope),
        graph("Busiest thread", "The share of the time that each pod's busiest thread ran. Near "
              "100 %, that thread is the bottleneck.", by_pod(busiest), unit="percentunit",
              width=8),
        top_functions(scope),
        top_system_calls(scope),
        row("On the CPU"),
        profile_graph("CPU by thread", "The ten busiest thread names.", CPU, scope.selector(thread),
                      "thread"),
        profile_graph("CPU in system calls", "Only the time that the kernel worked, not the waits.",
                      CPU, scope.selector(thread, 'syscall!=""'), "syscall"),
        flame_graph("CPU flame graph", "Java, native and kernel frames in one stack." + NO_STACK,
                    CPU, scope.selector(thread)),
        row("Off the CPU"),
        profile_graph("Waits by thread", "The ten thread names that waited longest, in the states "
                      "that Waits chooses.", OFF_CPU,
                      scope.selector(thread, "state=~`${waits:pipe}`"), "thread", width=24),
        off_cpu_flame_graph(scope, thread),
    ])


def jvm_collection(scope: Scope) -> list[Json]:
    def pause(quantile: float, name: str) -> Json:
        buckets = scope.rate(PAUSES + "_bucket")
        return metric(f"histogram_quantile({quantile}, sum by (le) ({buckets}))", name)

    def heap(kind: str) -> Json:
        name = "everflame_jvm_heap_{}_bytes"
        return by_pod(scope.top_gauge("sum", name.format(kind), name.format("used")), f" {kind}")

    stopped = scope.top("service_name, pod", "everflame_jvm_safepoint_seconds_total")
    return [
        row("Garbage collection"),
        graph("Time paused for GC", "The share of the time that all Java threads stood still.",
              by_pod(scope.top("service_name, pod", PAUSES + "_sum")), unit="percentunit"),
        graph("Length of a pause", "Estimated from a histogram's buckets.",
              pause(0.5, "median"), pause(0.99, "99th percentile"), unit="s"),
        graph("Heap", "The ten largest. The troughs are the live data. If they climb, it leaks; "
              "if they are near the committed size, the collector has no room.",
              heap("used"), heap("committed"), unit="bytes", dashed=" committed"),
        graph("Time at safepoints", "All stops. What exceeds the time paused for GC is thread "
              "dumps, deoptimisation and the like.", by_pod(stopped), unit="percentunit"),
    ]


def jvm_allocation(scope: Scope) -> list[Json]:
    needs = "Needs alloc among the agent's events (the chart's config.events)."
    return [
        row("Allocation"),
        graph("Allocation rate", "Bytes allocated on the Java heap.",
              by_pod(scope.top("service_name, pod", ALLOCATED)), unit="binBps"),
        profile_graph("Allocation by class", f"The ten largest. {needs}", ALLOCATION,
                      scope.selector(), "class", empty="Needs alloc among the agent's events"),
        flame_graph("Allocation flame graph", f"Bytes by the stack that allocated them. {needs}",
                    ALLOCATION, scope.selector()),
    ]


def jvm() -> Json:
    scope = Scope(ALLOCATED, "node", "namespace", "service", "pod", "container")
    allocated = scope.series(ALLOCATED)

    def cpu(*matchers: str, over: str = "5m") -> str:
        rate = scope.rate(CPU_SECONDS, *matchers, over=over)
        return f"({rate} and ignoring (activity) {allocated})"

    def share(activity: str) -> str:
        part = cpu(f'activity="{activity}"')
        return f"(sum{part} or vector(0)) / sum{cpu()}"

    recent = "in the last five minutes."
    return dashboard("jvm", "JVM", "Collections, compilation and allocation.", scope.variables, [
        stat("JVMs", "Containers and services that run one.", f"count({allocated})"),
        stat("Most paused", f"The largest share of time that a JVM was paused for GC {recent}",
             f"max({scope.rate(PAUSES + '_sum', over='5m')})", "percentunit", warn_at=0.1),
        stat("CPU for GC", f"The collectors' share {recent}", share("gc"), "percentunit", 0.3),
        stat("CPU for JIT", f"The compilers' share {recent}", share("jit"), "percentunit", 0.3),
        stat("Allocating", f"The sum of all {recent}",
             f"sum({scope.rate(ALLOCATED, over='5m')})", "binBps"),
        stat("Heap in use", "The sum of all.",
             f"sum({scope.series('everflame_jvm_heap_used_bytes')})", "bytes"),
        graph("CPU by activity", "Cores for the application, the collector, the compilers and the "
              "JVM's other threads.",
              metric(f"sum by (activity) {cpu(over='$__rate_interval')}", "{{activity}}"),
              unit="cores", stacked=True),
        graph("JIT compilation", "Compiler threads at work. This should fall after warm-up. If it "
              "does not, look for generated classes or a full code cache.",
              by_pod(scope.top("service_name, pod", "everflame_jvm_jit_seconds_total")),
              unit="threads"),
        *jvm_collection(scope),
        *jvm_allocation(scope),
        row("Code"),
        flame_graph("Application flame graph", "CPU time without the JVM's own threads." + NO_STACK,
                    CPU, scope.selector('runtime="jvm"', 'activity="app"')),
    ])

# Prometheus loads this file as it is, and the chart wraps it in a PrometheusRule. Each expression
# ends with "> THRESHOLD", which the chart can replace.
groups:
  - name: everflame.workloads
    rules:
      - alert: EverflamePinnedThread
        expr: |
          max by (node, namespace, pod, container, service_name) (
            avg_over_time(everflame_busiest_thread_cpu_ratio[5m]) and everflame_busiest_thread_cpu_ratio
          ) > 0.9
        for: 15m
        labels: {severity: info}
        annotations:
          summary: One thread of {{ $labels.service_name }} is pinned at a full core
          description: >-
            On {{ $labels.node }}, one thread runs {{ $value | humanizePercentage }} of the time, so more cores
            will not help it. Open "CPU by thread" to find it, and enter it as Thread to see its flame graph.
          dashboard_url: &workload "/d/everflame-workload?from=now-1h&var-node={{ $labels.node | urlquery }}\
            &var-service={{ $labels.service_name | urlquery }}\
            {{ with $labels.pod }}&var-namespace={{ $labels.namespace }}&var-pod={{ . }}{{ end }}"

      - alert: EverflameGcPauses
        expr: |
          max by (node, namespace, pod, container, service_name) (
            rate(everflame_jvm_gc_pause_seconds_sum[5m])
          ) > 0.1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Garbage collection keeps stopping {{ $labels.service_name }}
          description: >-
            On {{ $labels.node }}, its threads stand still {{ $value | humanizePercentage }} of the time. Open
            "Heap": if its troughs are near the top, the heap is too small or leaks. If not, open "Allocation flame graph".
          dashboard_url: &jvm "/d/everflame-jvm?from=now-1h&var-node={{ $labels.node | urlquery }}\
            &var-service={{ $labels.service_name | urlquery }}\
            {{ with $labels.pod }}&var-namespace={{ $labels.namespace }}&var-pod={{ . }}{{ end }}"

      # Concurrent collectors hardly pause. A JVM that uses under a quarter of a core is left alone.
      - alert: EverflameGcCpu
        expr: |
          sum by (node, namespace, pod, container, service_name) (rate(everflame_cpu_seconds_total{activity="gc"}[5m]))
          / (
            sum by (node, namespace, pod, container, service_name) (rate(everflame_cpu_seconds_total[5m])) > 0.25
          ) > 0.3
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.service_name }} spends its CPU time on garbage collection"
          description: >-
            On {{ $labels.node }}, the collector takes {{ $value | humanizePercentage }} of its CPU time. Open
            "Heap": if its troughs are near the top, the heap is too small or leaks. If not, open "Allocation flame graph".
          dashboard_url: *jvm

      - alert: EverflameRunQueueStarvation
        expr: |
          (
            sum by (node, namespace, pod, container, service_name) (
              rate(everflame_thread_state_seconds_total{state="runqueue"}[5m])
            ) > 0.25
          ) / sum by (node, namespace, pod, container, service_name) (
            rate(everflame_thread_state_seconds_total{state=~"running|runqueue|throttled"}[5m])
          ) > 0.3
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.service_name }} is starved of CPU"
          description: >-
            On {{ $labels.node }}, its threads wait for a CPU {{ $value | humanizePercentage }} of the time that they
            could run. The node is crowded, or it runs too many threads. Open "CPU by workload" to see who has the CPU.
          dashboard_url: /d/everflame-cluster?from=now-1h&var-node={{ $labels.node | urlquery }}

      - alert: EverflameCpuThrottling
        expr: |
          (
            sum by (node, namespace, pod, container, service_name) (
              rate(everflame_thread_state_seconds_total{state="throttled"}[5m])
            ) > 0.1
          ) / sum by (node, namespace, pod, container, service_name) (
            rate(everflame_thread_state_seconds_total{state=~"running|runqueue|throttled"}[5m])
          ) > 0.25
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: A CPU limit holds {{ $labels.service_name }} back
          description: >-
            On {{ $labels.node }}, its threads are throttled {{ $value | humanizePercentage }} of the time that they
            could run. Open "Throttled by a CPU limit", and raise the limit or make the work cheaper.
          dashboard_url: *workload

      - alert: EverflameLockContention
        expr: |
          (
            sum by (node, namespace, pod, container, service_name) (
              rate(everflame_thread_state_seconds_total{state="lock"}[5m])
            ) > 1
          ) / sum by (node, namespace, pod, container, service_name) (
            rate(everflame_thread_state_seconds_total{state=~"running|runqueue|throttled|lock"}[5m])
          ) > 0.5
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Threads of {{ $labels.service_name }} queue for locks
          description: >-
            On {{ $labels.node }}, its threads wait for locks {{ $value | humanizePercentage }} of the time that they
            have work. Open "Off-CPU flame graph" with Waits set to lock: the widest stacks end at the contended lock.
          dashboard_url: *workload

      # A node's first start of a workload begins a series above zero, which increase() alone would miss.
      - alert: EverflameSlowPodStarts
        expr: |
          histogram_quantile(0.5, sum by (namespace, workload, le) (
            increase(everflame_pod_phase_seconds_bucket{phase="total"}[30m])
              and everflame_pod_phase_seconds_bucket offset 30m
            or max_over_time(everflame_pod_phase_seconds_bucket{phase="total"}[30m])
          )) > 120
        for: 10m
        labels: {severity: info}
        annotations:
          summary: Pods of {{ $labels.namespace }}/{{ $labels.workload }} start slowly
          description: >-
            In the last half hour, half of them took about {{ $value | humanizeDuration }} or more to become ready.
            Open "Mean time in each phase" to see whether scheduling, init containers, images or readiness took it.
          dashboard_url: /d/everflame-pod-starts?from=now-1h&var-namespace={{ $labels.namespace }}&var-workload={{ $labels.workload | urlquery }}

  - name: everflame.agents
    rules:
      - alert: EverflameSamplesLost
        expr: |
          sum by (node) (rate(everflame_samples_lost_total[5m]))
          / (sum by (node) (rate(everflame_samples_lost_total[5m])) + sum by (node) (rate(everflame_samples_total[5m])))
          > 0.01
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Everflame loses samples on {{ $labels.node }}
          description: >-
            {{ $value | humanizePercentage }} of the samples are in no profile. Open "Lost samples" for the reason.
            For memory_limit, raise config.memory_limit and the pod's limit. If the agent is at its CPU limit, raise
            that. If not, lower the frequency or exclude the busiest processes.
          dashboard_url: &agent /d/everflame-agent?from=now-1h&var-node={{ $labels.node | urlquery }}

      # Many OTLP receivers take only profiles, and reject the traces of pods' starts.
      - alert: EverflameExportsFailing
        expr: |
          sum by (node, exporter) (
            rate(everflame_exports_total{outcome=~"retried|dropped|expired|unconfirmed|damaged"}[5m])
            or rate(everflame_exports_total{outcome="rejected", exporter!~"otlp_traces.*"}[5m])
          ) / sum by (node, exporter) (rate(everflame_exports_total[5m]))
          > 0.25
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Everflame cannot push to {{ $labels.exporter }} from {{ $labels.node }}
          description: >-
            {{ $value | humanizePercentage }} of the requests fail. Open "Pushes": retried requests still wait, and
            rejected, dropped or expired ones are lost. The agent's log has the store's answer.
          dashboard_url: *agent

      - alert: EverflameAgentDown
        expr: count by (node) (up{job="everflame"} == 0) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Everflame does not answer on {{ $labels.node }}
          description: >-
            Open "Memory" to see whether it met its limit. If not, its last log (kubectl logs --previous) names
            what the node lacks.
          dashboard_url: *agent

      - alert: EverflameApiServerUnreachable
        expr: count by (node) (everflame_kubernetes_connected == 0) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Everflame cannot follow the pods of {{ $labels.node }}
          description: >-
            New pods lack some labels, and their opt-outs are not seen. Open "API server requests" for the outcome.
            The agent's log has the server's answer.
          dashboard_url: *agent

      - alert: EverflameHistoryNotStored
        expr: sum by (node) (increase(everflame_history_write_errors_total[5m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Everflame cannot write its history on {{ $labels.node }}
          description: >-
            Windows wait in memory, and the oldest are lost. Open "History size". The node's disk is probably full,
            and the agent's log has the error.
          dashboard_url: *agent

# promtool test rules tests/chart/alerts_test.yaml
# Each test has a case that must fire beside cases that must not. ALERTS lists pending alerts too.
rule_files: [../../helm/everflame/files/alerts.yaml]
evaluation_interval: 1m

tests:
  - name: a pinned thread, but not a busy one or a burst
    interval: 1m
    input_series:
      - series: everflame_busiest_thread_cpu_ratio{node="a", namespace="shop", pod="cart-1", container="app", service_name="cart"}
        values: 0.98x30
      - series: everflame_busiest_thread_cpu_ratio{node="a", service_name="getty@tty1 & co"}
        values: 1x30
      - {series: 'everflame_busiest_thread_cpu_ratio{node="a", service_name="busy"}', values: 0.8x30}
      - {series: 'everflame_busiest_thread_cpu_ratio{node="a", service_name="burst"}', values: 0x14 1x15}
    alert_rule_test:
      - {alertname: EverflamePinnedThread, eval_time: 14m, exp_alerts: []}
      - alertname: EverflamePinnedThread
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: info, node: a, namespace: shop, pod: cart-1, container: app, service_name: cart}
            exp_annotations:
              summary: One thread of cart is pinned at a full core
              description: >-
                On a, one thread runs 98% of the time, so more cores will not help it. Open "CPU by thread" to find
                it, and enter it as Thread to see its flame graph.
              dashboard_url: /d/everflame-workload?from=now-1h&var-node=a&var-service=cart&var-namespace=shop&var-pod=cart-1
          - exp_labels: {severity: info, node: a, service_name: getty@tty1 & co}
            exp_annotations:
              summary: One thread of getty@tty1 & co is pinned at a full core
              description: >-
                On a, one thread runs 100% of the time, so more cores will not help it. Open "CPU by thread" to find
                it, and enter it as Thread to see its flame graph.
              dashboard_url: /d/everflame-workload?from=now-1h&var-node=a&var-service=getty%40tty1+%26+co

  - name: GC pauses of 15 % of the time, but not of 5 %, across a restart of the agent
    interval: 1m
    input_series:
      - {series: 'everflame_jvm_gc_pause_seconds_sum{service_name="stalled"}', values: 0+9x30}
      - {series: 'everflame_jvm_gc_pause_seconds_sum{service_name="fine"}', values: 900+3x27 0+3x2}
    promql_expr_test:
      - expr: ALERTS
        eval_time: 30m
        exp_samples:
          - labels: ALERTS{alertname="EverflameGcPauses", alertstate="firing", severity="warning", service_name="stalled"}
            value: 1

  - name: GC on half of a core's time, but not on a tenth, nor in an idle JVM
    interval: 1m
    input_series:
      - {series: 'everflame_cpu_seconds_total{service_name="churning", activity="gc"}', values: 0+30x30}
      - {series: 'everflame_cpu_seconds_total{service_name="churning", activity="app"}', values: 0+30x30}
      - {series: 'everflame_cpu_seconds_total{service_name="fine", activity="gc"}', values: 0+30x30}
      - {series: 'everflame_cpu_seconds_total{service_name="fine", activity="app"}', values: 0+270x30}
      - {series: 'everflame_cpu_seconds_total{service_name="idle", activity="gc"}', values: 0+1x30}
    promql_expr_test:
      - expr: ALERTS
        eval_time: 30m
        exp_samples:
          - labels: ALERTS{alertname="EverflameGcCpu", alertstate="firing", severity="warning", service_name="churning"}
            value: 1

  - name: starvation, but not the short queue of a large or of an idle service
    interval: 1m
    input_series:
      - {series: 'everflame_thread_state_seconds_total{service_name="starved", state="runqueue"}', values: 0+60x30}
      - {series: 'everflame_thread_state_seconds_total{service_name="starved", state="running"}', values: 0+30x30}
      - {series: 'everflame_thread_state_seconds_total{service_name="starved", state="idle"}', values: 0+6000x30}
      - {series: 'everflame_thread_state_seconds_total{service_name="large", state="runqueue"}', values: 0+60x30}
      - {series: 'everflame_thread_state_seconds_total{service_name="large", state="running"}', values: 0+600x30}
      - {series: 'everflame_thread_state_seconds_total{service_name="idle", state="runqueue"}', values: 0+2x30}
      - {series: 'everflame_thread_state_seconds_total{service_name="idle", state="running"}', values: 0+1x30}
    promql_expr_test:
      - expr: ALERTS
        eval_time: 30m
        exp_samples:
          - labels: ALERTS{alertname="EverflameRunQueueStarvation", alertstate="firing", severity="warning", service_name="starved"}
            value: 1

  - name: a CPU limit, which is not starvation, but not a rare one, nor that of an idle service
    interval: 1m
    input_series:
      - {series: 'everflame_thread_state_seconds_total{service_name="limited", state="throttled"}', values: 0+360x30}
      - {series: 'everflame_thread_state_seconds_total{service_name="limited", state="runqueue"}', values: 0+90x30}
      - {series: 'everflame_thread_state_seconds_total{service_name="limited", state="running"}', values: 0+30x30}
      - {series: 'everflame_thread_state_seconds_total{service_name="limited", state="lock"}', values: 0+180x30}
      - {series: 'everflame_thread_state_seconds_total{service_name="large", state="throttled"}', values: 0+60x30}
      - {series: 'everflame_thread_state_seconds_total{service_name="large", state="running"}', values: 0+600x30}
      - {series: 'everflame_thread_state_seconds_total{service_name="idle", state="throttled"}', values: 0+2x30}
      - {series: 'everflame_thread_state_seconds_total{service_name="idle", state="running"}', values: 0+1x30}
    promql_expr_test:
      - expr: ALERTS
        eval_time: 30m
        exp_samples:
          - labels: ALERTS{alertname="EverflameCpuThrottling", alertstate="firing", severity="warning", service_name="limited"}
            value: 1

  - name: threads that queue for a lock, but not those that wait for work, nor one alone
    interval: 1m
    input_series:
      - {series: 'everflame_thread_state_seconds_total{service_name="contended", state="lock"}', values: 0+240x30}
      - {series: 'everflame_thread_state_seconds_total{service_name="contended", state="running"}', values: 0+60x30}
      - {series: 'everflame_thread_state_seconds_total{service_name="contended", state="idle"}', values: 0+6000x30}
      - {series: 'everflame_thread_state_seconds_total{service_name="large", state="lock"}', values: 0+120x30}
      - {series: 'everflame_thread_state_seconds_total{service_name="large", state="running"}', values: 0+600x30}
      - {series: 'everflame_thread_state_seconds_total{service_name="standby", state="lock"}', values: 0+60x30}
    promql_expr_test:
      - expr: ALERTS
        eval_time: 30m
        exp_samples:
          - labels: ALERTS{alertname="EverflameLockContention", alertstate="firing", severity="warning", service_name="contended"}
            value: 1

  - name: slow starts, also a node's first, but not quick ones, old ones or a single phase
    interval: 1m
    input_series:
      - {series: 'everflame_pod_phase_seconds_bucket{workload="slow", phase="total", le="60"}', values: 50x60}
      - {series: 'everflame_pod_phase_seconds_bucket{workload="slow", phase="total", le="300"}', values: 50x40 52x19}
      - {series: 'everflame_pod_phase_seconds_bucket{workload="slow", phase="total", le="+Inf"}', values: 50x40 52x19}
      - {series: 'everflame_pod_phase_seconds_bucket{workload="first", phase="total", le="60"}', values: _x40 0x20}
      - {series: 'everflame_pod_phase_seconds_bucket{workload="first", phase="total", le="300"}', values: _x40 1x20}
      - {series: 'everflame_pod_phase_seconds_bucket{workload="first", phase="total", le="+Inf"}', values: _x40 1x20}
      - {series: 'everflame_pod_phase_seconds_bucket{workload="quick", phase="total", le="60"}', values: 0+1x60}
      - {series: 'everflame_pod_phase_seconds_bucket{workload="quick", phase="total", le="+Inf"}', values: 0+1x60}
      - {series: 'everflame_pod_phase_seconds_bucket{workload="old", phase="total", le="60"}', values: 0x60}
      - {series: 'everflame_pod_phase_seconds_bucket{workload="old", phase="total", le="300"}', values: 5x60}
      - {series: 'everflame_pod_phase_seconds_bucket{workload="old", phase="total", le="+Inf"}', values: 5x60}
      - {series: 'everflame_pod_phase_seconds_bucket{workload="part", phase="ready", le="300"}', values: 0+1x60}
      - {series: 'everflame_pod_phase_seconds_bucket{workload="part", phase="ready", le="+Inf"}', values: 0+1x60}
    promql_expr_test:
      - expr: ALERTS
        eval_time: 60m
        exp_samples:
          - labels: ALERTS{alertname="EverflameSlowPodStarts", alertstate="firing", severity="info", workload="slow"}
            value: 1
          - labels: ALERTS{alertname="EverflameSlowPodStarts", alertstate="firing", severity="info", workload="first"}
            value: 1

  - name: a twentieth of the samples lost, but not a thousandth
    interval: 1m
    input_series:
      - {series: 'everflame_samples_total{node="losing", outcome="complete"}', values: 0+950x30}
      - {series: 'everflame_samples_lost_total{node="losing", reason="ring_full"}', values: 0+50x30}
      - {series: 'everflame_samples_total{node="fine", outcome="complete"}', values: 0+999x30}
      - {series: 'everflame_samples_lost_total{node="fine", reason="ring_full"}', values: 0+1x30}
    promql_expr_test:
      - expr: ALERTS
        eval_time: 30m
        exp_samples:
          - labels: ALERTS{alertname="EverflameSamplesLost", alertstate="firing", severity="warning", node="losing"}
            value: 1

  - name: a store that is away or refuses, but not an odd retry, a split or unwanted traces
    interval: 1m
    input_series:
      - {series: 'everflame_exports_total{exporter="parca", outcome="success"}', values: 70x30}
      - {series: 'everflame_exports_total{exporter="parca", outcome="retried"}', values: 0+4x30}
      - {series: 'everflame_exports_total{exporter="otlp", outcome="rejected"}', values: 0+6x30}
      - {series: 'everflame_exports_total{exporter="otlp_traces", outcome="rejected"}', values: 0+6x30}
      - {series: 'everflame_exports_total{exporter="otlp_traces_2", outcome="rejected"}', values: 0+6x30}
      - {series: 'everflame_exports_total{exporter="pyroscope", outcome="success"}', values: 0+6x30}
      - {series: 'everflame_exports_total{exporter="pyroscope", outcome="split"}', values: 0+3x30}
      - {series: 'everflame_exports_total{exporter="pyroscope", outcome="retried"}', values: 0+1x30}
    promql_expr_test:
      - expr: ALERTS
        eval_time: 30m
        exp_samples:
          - labels: ALERTS{alertname="EverflameExportsFailing", alertstate="firing", severity="warning", exporter="parca"}
            value: 1
          - labels: ALERTS{alertname="EverflameExportsFailing", alertstate="firing", severity="warning", exporter="otlp"}
            value: 1

  - name: an agent that is down, but not one that restarted, nor another job
    interval: 1m
    input_series:
      - {series: 'up{job="everflame", node="down"}', values: 0x30}
      - {series: 'up{job="everflame", node="restarted"}', values: 1x24 0x2 1x2}
      - {series: 'up{job="other", node="other"}', values: 0x30}
    promql_expr_test:
      - expr: ALERTS
        eval_time: 30m
        exp_samples:
          - labels: ALERTS{alertname="EverflameAgentDown", alertstate="firing", severity="warning", node="down"}
            value: 1

  - name: an API server that stays away, but not one that restarted
    interval: 1m
    input_series:
      - {series: 'everflame_kubernetes_connected{node="cut-off"}', values: 0x30}
      - {series: 'everflame_kubernetes_connected{node="back"}', values: 1x24 0x2 1x2}
    promql_expr_test:
      - expr: ALERTS
        eval_time: 30m
        exp_samples:
          - labels: ALERTS{alertname="EverflameApiServerUnreachable", alertstate="firing", severity="warning", node="cut-off"}
            value: 1

  - name: writes that keep failing, but not those that failed once
    interval: 1m
    input_series:
      - {series: 'everflame_history_write_errors_total{node="full"}', values: 0+6x30}
      - {series: 'everflame_history_write_errors_total{node="mended"}', values: 0 3x29}
    promql_expr_test:
      - expr: ALERTS
        eval_time: 30m
        exp_samples:
          - labels: ALERTS{alertname="EverflameHistoryNotStored", alertstate="firing", severity="warning", node="full"}
            value: 1

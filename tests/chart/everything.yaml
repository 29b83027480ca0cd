# Every option that can be on at once.
image: {repository: registry.example.com/everflame, tag: "1.0"}
imagePullSecrets: [{name: registry}]
commonLabels: {team: platform}
config:
  events: [cpu, offcpu, alloc]
  window: 15s
  max_disk: 2GiB
  label: {cluster: production}
  pod_label: [component, spark-role=spark_role]
  exclude: ['{namespace="vault"}']
tls: {existingSecret: certificate}
stores:
  pyroscope:
    - url: https://one.example.com
      tenant: "1234"
      username: everflame
      passwordSecret: {name: stores, key: password}
      caSecret: {name: certificate, key: ca.crt}
    - url: https://two.example.com
      bearerTokenSecret: {name: stores, key: bearer}
      headers: {X-Team: checkout}
  parca: [{url: "http://parca.example.com"}]
  otlp: [{url: "http://collector.example.com"}]
  remoteWrite:
    - url: https://metrics.example.com/api/v1/push
      bearerTokenSecret: {name: stores, key: bearer}
service: {port: 443, ipv6: true, annotations: {note: text}}
security:
  extraCapabilities: [PERFMON]
  seLinuxOptions: {type: spc_t}
serviceAccount: {name: profiler, annotations: {note: text}}
priorityClassName: system-node-critical
podLabels: {tier: system}
podAnnotations: {note: text}
extraEnv: [{name: EVERFLAME_LOG_LEVEL, value: debug}]
extraVolumes: [{name: debug, hostPath: {path: /usr/lib/debug}}]
extraVolumeMounts: [{name: debug, mountPath: /usr/lib/debug, readOnly: true}]
networkPolicy:
  enabled: true
  from: [{namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: monitoring}}}]
podMonitor:
  enabled: true
  labels: {release: prometheus}
  relabelings: [{targetLabel: cluster, replacement: production}]
  metricRelabelings: [{action: drop, sourceLabels: [__name__], regex: everflame_function_.*}]
prometheusRule:
  enabled: true
  labels: {release: prometheus}
  alertLabels: {team: platform}
  grafanaUrl: https://grafana.example.com/
  alerts:
    EverflamePinnedThread: {enabled: false}
    EverflameGcCpu: {threshold: 0.45, for: 1h, severity: critical}
grafana:
  namespace: default
  dashboards: {enabled: true, annotations: {grafana_folder: Everflame}}
  datasource: {enabled: true, embedToken: true}

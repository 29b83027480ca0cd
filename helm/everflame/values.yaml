# docs/kubernetes.md explains the choices. A key that values.schema.json does not know is refused.

# There is no public image: build the Containerfile, and push it to your registry.
image:
  repository: everflame
  tag: ""             # The chart's appVersion
  digest: ""          # sha256:..., in place of the tag
  pullPolicy: IfNotPresent
imagePullSecrets: []

nameOverride: ""
fullnameOverride: ""
commonLabels: {}

# The agent's own keys, as in docs/configuration.md, except those that the values below set.
config:
  frequency: 19
  events: [cpu, offcpu]   # Add alloc for the JVM dashboard's allocation flame graph
  window: 10s
  retention: 24h
  max_disk: 512MiB
  # memory_limit: 128MiB  # By default up to 192MiB, by CPUs. Keep resources.limits.memory well above it
  # cpus: "0-15"          # By default all but the isolated ones. Every node must have these
  # pod_label: [component, spark-role=spark_role]
  # exclude: ['{namespace="vault"}']
  # label: {cluster: production}

history:
  # hostPath outlives the pod, and so an upgrade. emptyDir leaves nothing on the node.
  volume: hostPath
  hostPath: /var/lib/everflame   # Each release has a folder of its own in it

# Clients and agents share one token. The chart makes one, and keeps it through upgrades.
# Argo CD and `helm template` cannot read it back, and so need existingSecret.
token:
  existingSecret: ""
  key: token

# The agents take only HTTPS from the pod network. `kubectl port-forward` still takes plain HTTP.
tls:
  enabled: true   # Turn it off only where a mesh or the network plugin encrypts the traffic
  # The chart makes a certificate, and keeps it as it keeps the token. For your own, name a Secret
  # with tls.crt, tls.key and ca.crt, as cert-manager writes it. The certificate must be for
  # NAME.NAMESPACE.svc and NAME-peers.NAMESPACE.svc.
  existingSecret: ""

# Where to push, beside the history. Each takes a list of:
#   - url: https://profiles.example.com
#     tenant: payments
#     headers: {X-Team: checkout}
#     username: everflame
#     passwordSecret: {name: pyroscope, key: password}   # Or bearerTokenSecret
#     caSecret: {name: pyroscope, key: ca.crt}
stores:
  pyroscope: []
  parca: []
  otlp: []
  remoteWrite: []

peers:
  enabled: true   # Any agent answers for all. Off, each answers only for its node

service:
  port: 7979
  ipv6: false     # Listen on IPv6 as well, which an IPv6 cluster needs
  annotations: {}

security:
  # One of the sets below. narrow needs kernel.perf_event_paranoid at 2 or less, and gives up the
  # JVM's uprobes before Linux 6.10.
  capabilities: portable
  capabilitySets:
    portable: [SYS_ADMIN, SYS_PTRACE, SYSLOG, DAC_READ_SEARCH]
    narrow: [BPF, PERFMON, CHECKPOINT_RESTORE, SYS_PTRACE, SYSLOG, DAC_READ_SEARCH]
  extraCapabilities: []
  seccompProfile: {type: RuntimeDefault}
  # The runtimes' default profile hides the binaries of processes outside containers.
  appArmorProfile: {type: Unconfined}
  seLinuxOptions: {}

# Mounts /var/log/pods and /var/log/containers, whose file names identify pods while the API server
# is away. No log is read.
podNamesFromLogs: true

rbac:
  create: true
serviceAccount:
  create: true
  name: ""
  annotations: {}

resources:
  requests: {cpu: 50m, memory: 96Mi}
  limits: {cpu: "1", memory: 256Mi}

# Without one, a full node gets no agent until a pod leaves it. With one, installing can evict pods.
priorityClassName: ""
nodeSelector:
  kubernetes.io/os: linux
  kubernetes.io/arch: amd64
tolerations:
  - operator: Exists
affinity:
  nodeAffinity:
    requiredDuringSchedulingIgnoredDuringExecution:
      nodeSelectorTerms:
        - matchExpressions:   # Nodes with no kernel of their own
            - {key: eks.amazonaws.com/compute-type, operator: NotIn, values: [fargate]}
            - {key: type, operator: NotIn, values: [virtual-kubelet]}

# There is no maxSurge: two agents cannot share a node's history.
updateStrategy:
  type: RollingUpdate
  rollingUpdate: {maxUnavailable: 10%}
minReadySeconds: 10

# Timings only. The agent itself tells a stall from a lack of CPU, so these say only how long it may
# give no answer at all. The startup probe ends as soon as the port is open.
startupProbe: {periodSeconds: 2, timeoutSeconds: 2, failureThreshold: 90}
readinessProbe: {periodSeconds: 10, timeoutSeconds: 5, failureThreshold: 3}
livenessProbe: {periodSeconds: 20, timeoutSeconds: 10, failureThreshold: 3}

podLabels: {}
podAnnotations: {}
extraEnv: []
extraVolumes: []
extraVolumeMounts: []

networkPolicy:
  enabled: false
  # Who may connect, beside the agents themselves. Name Prometheus and Grafana here.
  from: []
  # - namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: monitoring}}

# These two need the Prometheus Operator. kube-prometheus-stack selects by `release: ITS-NAME`.
podMonitor:
  enabled: false
  labels: {}
  interval: 30s
  scrapeTimeout: 10s
  relabelings: []
  metricRelabelings: []

prometheusRule:
  enabled: false
  labels: {}
  alertLabels: {}   # Added to every alert
  grafanaUrl: ""    # Makes the alerts' dashboard links absolute
  # Changes to single alerts of files/alerts.yaml.
  alerts: {}
  # EverflamePinnedThread: {enabled: false}
  # EverflameGcPauses: {threshold: 0.2, for: 30m, severity: critical}

# For the sidecar of Grafana's chart.
grafana:
  namespace: ""   # Where the sidecar looks; by default the release's namespace
  dashboards:
    enabled: false
    labels: {grafana_dashboard: "1"}
    annotations: {}   # Such as grafana_folder: Everflame
  datasource:
    enabled: false
    labels: {grafana_datasource: "1"}
    name: Everflame
    # Off, a ConfigMap takes the token from $EVERFLAME_TOKEN in Grafana's environment. On, a Secret
    # holds the token that the chart made.
    embedToken: false

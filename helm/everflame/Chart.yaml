apiVersion: v2
name: everflame
description: An eBPF continuous profiler for every JVM and native process in the cluster
type: application
version: 0.2.0
appVersion: 0.2.0
kubeVersion: ">=1.25.0-0"
keywords: [profiling, ebpf, jvm, flame-graph, observability]

apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
cgroupDriver: systemd
authentication:
  anonymous: {enabled: false}
  webhook: {enabled: false}
  x509: {clientCAFile: /mnt/tls.crt}
authorization: {mode: AlwaysAllow}
clusterDomain: cluster.local
resolvConf: ""
makeIPTablesUtilChains: false
evictionHard: {memory.available: 10Mi}
imageGCHighThresholdPercent: 100
runtimeRequestTimeout: 10m

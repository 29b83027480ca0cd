# What the agent is to find. The programs are those of tests/workloads.
apiVersion: apps/v1
kind: Deployment
metadata: {name: cruncher}
spec:
  replicas: 2
  selector:
    matchLabels: {app: cruncher}
  template:
    metadata:
      labels: {app: cruncher, component: worker}
    spec:
      securityContext: {runAsUser: 1000}
      terminationGracePeriodSeconds: 0
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - {topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: cruncher}}}
      containers:
        - name: native
          image: localhost/workloads:test
          command: [/app/recursion, "3", "100000000"]
          resources:
            requests: {cpu: 20m}
            limits: {cpu: 100m, memory: 32Mi}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: ledger}
spec:
  selector:
    matchLabels: {app: ledger}
  template:
    metadata:
      labels: {app: ledger}
    spec:
      securityContext: {runAsUser: 1001}
      terminationGracePeriodSeconds: 0
      nodeName: node-2
      containers:
        - name: jvm
          image: localhost/workloads:test
          command: [sh, -c, "exec /app/jre/bin/java -Xmx32m -Darrays=1000000 -cp /app Heap $(yes collect allocate | head -n 2000)"]
          securityContext: {readOnlyRootFilesystem: true}
          resources:
            requests: {cpu: 50m}
            limits: {cpu: 300m}

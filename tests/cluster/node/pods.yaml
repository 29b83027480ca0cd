# Without a request, the checks' own pods would hardly get the CPU.
apiVersion: v1
kind: LimitRange
metadata: {name: requests}
spec:
  limits:
    - {type: Container, defaultRequest: {cpu: 300m}}
---
# What the agent is to find. The programs are those of tests/workloads.
apiVersion: apps/v1
kind: Deployment
metadata: {name: cruncher}
spec:
  selector:
    matchLabels: {app: cruncher}
  template:
    metadata:
      labels: {app: cruncher, component: worker}
    spec:
      securityContext: {runAsUser: 1000}
      containers:
        - name: native
          image: localhost/workloads:test
          command: [/app/recursion, "3", "100000000"]
          resources:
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
      containers:
        - name: jvm
          image: localhost/workloads:test
          command: [sh, -c, "exec /app/jre/bin/java -Xmx32m -cp /app Heap $(yes collect | head -n 5000)"]
          securityContext: {readOnlyRootFilesystem: true}
          resources:
            limits: {cpu: 300m}
---
apiVersion: v1
kind: Pod
metadata:
  name: private
  annotations: {everflame.io/profile: "false"}
spec:
  containers:
    - name: native
      image: localhost/workloads:test
      command: [/app/recursion, "3", "100000000"]
      resources:
        limits: {cpu: 30m}

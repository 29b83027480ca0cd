{{- $storeSecrets := (include "everflame.stores" . | fromYaml).sources }}
{{- $appArmorAnnotation := include "everflame.appArmorAnnotation" . }}
apiVersion: apps/v1
kind: DaemonSet
metadata: {{- include "everflame.metadata" (dict "root" .) | nindent 2 }}
spec:
  selector:
    matchLabels: {{- include "everflame.selectorLabels" . | nindent 6 }}
  minReadySeconds: {{ .Values.minReadySeconds }}
  updateStrategy:
    type: {{ .Values.updateStrategy.type }}
    {{- if eq .Values.updateStrategy.type "RollingUpdate" }}
    rollingUpdate: {{- toYaml .Values.updateStrategy.rollingUpdate | nindent 6 }}
    {{- end }}
  template:
    metadata:
      labels: {{- include "everflame.labels" (list . .Values.podLabels) | nindent 8 }}
      annotations:
        # The agent reads its configuration once. Tokens and certificates need no restart.
        checksum/config: {{ include "everflame.config" . | sha256sum | quote }}
        {{- with $appArmorAnnotation }}
        container.apparmor.security.beta.kubernetes.io/agent: {{ quote . }}
        {{- end }}
        {{- with .Values.podAnnotations }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
    spec:
      hostPID: true
      serviceAccountName: {{ include "everflame.serviceAccountName" . | quote }}
      automountServiceAccountToken: true
      enableServiceLinks: false
      {{- range $key := list "priorityClassName" "imagePullSecrets" "nodeSelector" "tolerations" "affinity" }}
      {{- with get $.Values $key }}
      {{- dict $key . | toYaml | nindent 6 }}
      {{- end }}
      {{- end }}
      containers:
        - name: agent
          image: {{ include "everflame.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args: [agent, --config, /etc/everflame/config/agent.yaml]
          env:
            - name: EVERFLAME_NODE_NAME
              valueFrom:
                fieldRef: {fieldPath: spec.nodeName}
            {{- with .Values.extraEnv }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          ports:
            - {name: http, containerPort: 7979}
          {{- range $probe, $path := dict "startupProbe" "/livez" "readinessProbe" "/readyz" "livenessProbe" "/livez" }}
          {{ $probe }}:
            httpGet: {path: {{ $path }}, port: http}
            {{- with get $.Values $probe }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          {{- end }}
          terminationMessagePolicy: FallbackToLogsOnError
          resources: {{- toYaml .Values.resources | nindent 12 }}
          securityContext:
            # Kubernetes gives added capabilities only to root.
            runAsUser: 0
            runAsNonRoot: false
            privileged: false
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
              add: {{ include "everflame.capabilities" . }}
            seccompProfile: {{- toYaml .Values.security.seccompProfile | nindent 14 }}
            {{- if not $appArmorAnnotation }}
            appArmorProfile: {{- toYaml .Values.security.appArmorProfile | nindent 14 }}
            {{- end }}
            {{- with .Values.security.seLinuxOptions }}
            seLinuxOptions: {{- toYaml . | nindent 14 }}
            {{- end }}
          volumeMounts:
            - {name: config, mountPath: /etc/everflame/config, readOnly: true}
            - {name: token, mountPath: /etc/everflame/token, readOnly: true}
            - {name: history, mountPath: /var/lib/everflame}
            {{- if .Values.podNamesFromLogs }}
            - {name: pod-logs, mountPath: /var/log/pods, readOnly: true}
            - {name: container-logs, mountPath: /var/log/containers, readOnly: true}
            {{- end }}
            {{- if include "everflame.tlsSecretName" . }}
            - {name: tls, mountPath: /etc/everflame/tls, readOnly: true}
            {{- end }}
            {{- if $storeSecrets }}
            - {name: stores, mountPath: /etc/everflame/stores, readOnly: true}
            {{- end }}
            {{- with .Values.extraVolumeMounts }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
      volumes:
        - name: config
          configMap:
            name: {{ include "everflame.fullname" . | quote }}
        - name: token
          secret:
            secretName: {{ include "everflame.tokenSecretName" . | quote }}
            defaultMode: 256
            items:
              - {key: {{ quote .Values.token.key }}, path: token}
        - name: history
          {{- if eq .Values.history.volume "hostPath" }}
          hostPath:
            path: {{ printf "%s/%s" .Values.history.hostPath (include "everflame.clusterWideName" .) | clean | quote }}
            type: DirectoryOrCreate
          {{- else }}
          emptyDir: {}
          {{- end }}
        {{- if .Values.podNamesFromLogs }}
        - name: pod-logs
          hostPath: {path: /var/log/pods, type: DirectoryOrCreate}
        - name: container-logs
          hostPath: {path: /var/log/containers, type: DirectoryOrCreate}
        {{- end }}
        {{- with include "everflame.tlsSecretName" . }}
        - name: tls
          secret: {secretName: {{ quote . }}, defaultMode: 256}
        {{- end }}
        {{- with $storeSecrets }}
        - name: stores
          projected:
            defaultMode: 256
            sources: {{- toYaml . | nindent 14 }}
        {{- end }}
        {{- with .Values.extraVolumes }}
        {{- toYaml . | nindent 8 }}
        {{- end }}

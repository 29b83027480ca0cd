{{- if .Values.podMonitor.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata: {{- include "everflame.metadata" (dict "root" . "labels" .Values.podMonitor.labels) | nindent 2 }}
spec:
  selector:
    matchLabels: {{- include "everflame.selectorLabels" . | nindent 6 }}
  podMetricsEndpoints:
    - port: http
      scheme: {{ include "everflame.scheme" . }}
      {{- with include "everflame.tlsSecretName" $ }}
      tlsConfig:
        serverName: {{ include "everflame.host" $ }}
        ca:
          secret: {name: {{ quote . }}, key: ca.crt}
      {{- end }}
      # Without the token, the page lacks the hottest functions.
      authorization:
        credentials:
          name: {{ include "everflame.tokenSecretName" . | quote }}
          key: {{ quote .Values.token.key }}
      interval: {{ .Values.podMonitor.interval }}
      scrapeTimeout: {{ .Values.podMonitor.scrapeTimeout }}
      # namespace, pod and container name what was profiled. The agent's own are dropped too, or the
      # node's services, which have none, would seem to run in the agent's pod.
      honorLabels: true
      relabelings:
        - {action: labeldrop, regex: namespace|pod|container}
        - {action: replace, targetLabel: job, replacement: everflame}
        - {action: replace, targetLabel: node, sourceLabels: [__meta_kubernetes_pod_node_name]}
        - {action: replace, targetLabel: instance, sourceLabels: [__meta_kubernetes_pod_node_name]}
        {{- with .Values.podMonitor.relabelings }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
      {{- with .Values.podMonitor.metricRelabelings }}
      metricRelabelings: {{- toYaml . | nindent 8 }}
      {{- end }}
{{- end }}

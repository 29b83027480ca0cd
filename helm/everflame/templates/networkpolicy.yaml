{{- if .Values.networkPolicy.enabled }}
# Egress is left open: no portable rule names the API server.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{- include "everflame.metadata" (dict "root" .) | nindent 2 }}
spec:
  podSelector:
    matchLabels: {{- include "everflame.selectorLabels" . | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - ports:
        - {port: 7979, protocol: TCP}
      from:
        - podSelector:
            matchLabels: {{- include "everflame.selectorLabels" . | nindent 14 }}
        {{- with .Values.networkPolicy.from }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
{{- end }}

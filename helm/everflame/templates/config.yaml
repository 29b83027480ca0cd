apiVersion: v1
kind: ConfigMap
metadata: {{- include "everflame.metadata" (dict "root" .) | nindent 2 }}
data:
  agent.yaml: |
    {{- include "everflame.config" . | nindent 4 }}

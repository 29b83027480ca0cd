{{- with .Values.grafana.dashboards }}
{{- if .enabled }}
{{- $metadata := dict "root" $ "namespace" $.Values.grafana.namespace "labels" .labels "annotations" .annotations }}
{{- range $path, $_ := $.Files.Glob "files/dashboards/*.json" }}
{{- $name := base $path | trimSuffix ".json" }}
---
apiVersion: v1
kind: ConfigMap
metadata: {{- include "everflame.metadata" (set $metadata "suffix" (print "-dashboard-" $name)) | nindent 2 }}
data:
  everflame-{{ $name }}.json: {{ $.Files.Get $path | fromJson | toJson | quote }}
{{- end }}
{{- end }}
{{- end }}

{{- if .Values.prometheusRule.enabled }}
{{- $settings := .Values.prometheusRule }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata: {{- include "everflame.metadata" (dict "root" . "labels" $settings.labels) | nindent 2 }}
spec:
  groups:
    {{- range (.Files.Get "files/alerts.yaml" | fromYaml).groups }}
    {{- $rules := list }}
    {{- range $rule := .rules }}
      {{- $change := get $settings.alerts $rule.alert | default dict }}
      {{- if hasKey $change "threshold" }}
        {{- $_ := set $rule "expr" (regexReplaceAll `> [0-9.]+\s*$` $rule.expr (print "> " $change.threshold)) }}
      {{- end }}
      {{- $_ := mergeOverwrite $rule (pick $change "for") }}
      {{- $_ := mergeOverwrite $rule.labels $settings.alertLabels (pick $change "severity") }}
      {{- $_ := set $rule.annotations "dashboard_url" (print (trimSuffix "/" $settings.grafanaUrl) $rule.annotations.dashboard_url) }}
      {{- if dig "enabled" true $change }}{{ $rules = append $rules $rule }}{{ end }}
    {{- end }}
    - name: {{ .name }}
      rules: {{- toYaml $rules | nindent 8 }}
    {{- end }}
{{- end }}

{{- if include "everflame.makesCertificate" . }}
{{- $certificate := include "everflame.certificate" . | fromYaml }}
apiVersion: v1
kind: Secret
metadata:
  {{- include "everflame.metadata" (dict "root" . "suffix" "-agent-tls" "annotations" (dict "everflame.io/expires" $certificate.expires)) | nindent 2 }}
type: kubernetes.io/tls
data: {{- toYaml $certificate.data | nindent 2 }}
{{- end }}

{{- if not .Values.token.existingSecret }}
apiVersion: v1
kind: Secret
metadata: {{- include "everflame.metadata" (dict "root" .) | nindent 2 }}
type: Opaque
data:
  {{ .Values.token.key | quote }}: {{ include "everflame.token" . | b64enc | quote }}
{{- end }}

apiVersion: v1
kind: Service
metadata: {{- include "everflame.metadata" (dict "root" . "annotations" .Values.service.annotations) | nindent 2 }}
spec:
  selector: {{- include "everflame.selectorLabels" . | nindent 4 }}
  # A capture is followed and downloaded through the agent that started it.
  sessionAffinity: ClientIP
  ports:
    - name: http
      appProtocol: {{ include "everflame.scheme" . }}
      port: {{ .Values.service.port }}
      targetPort: http
{{- if .Values.peers.enabled }}
---
# Its name resolves to every agent. One that is not ready is then reported as missing, not left out.
apiVersion: v1
kind: Service
metadata: {{- include "everflame.metadata" (dict "root" . "suffix" "-peers") | nindent 2 }}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {{- include "everflame.selectorLabels" . | nindent 4 }}
  ports:
    - name: http
      appProtocol: {{ include "everflame.scheme" . }}
      port: 7979
      targetPort: http
{{- end }}

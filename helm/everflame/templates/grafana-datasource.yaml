{{- with .Values.grafana.datasource }}
{{- if .enabled }}
{{- if and .embedToken $.Values.token.existingSecret }}
{{- fail "grafana.datasource.embedToken cannot copy token.existingSecret; turn it off, and give Grafana the token as EVERFLAME_TOKEN" }}
{{- end }}
apiVersion: v1
kind: {{ .embedToken | ternary "Secret" "ConfigMap" }}
metadata:
  {{- include "everflame.metadata" (dict "root" $ "suffix" "-datasource" "namespace" $.Values.grafana.namespace "labels" .labels) | nindent 2 }}
{{ .embedToken | ternary "stringData" "data" }}:
  everflame-datasource.yaml: |
    apiVersion: 1
    datasources:
      - name: {{ quote .name }}
        uid: everflame-{{ include "everflame.host" $ | sha256sum | trunc 8 }}
        type: grafana-pyroscope-datasource
        access: proxy
        url: {{ include "everflame.url" $ }}
        basicAuth: true
        basicAuthUser: grafana
        jsonData:
          minStep: {{ ($.Values.config).window | default "10s" }}
          {{- if include "everflame.tlsSecretName" $ }}
          tlsAuthWithCACert: true
          {{- end }}
        secureJsonData:
          basicAuthPassword: {{ if .embedToken }}{{ include "everflame.token" $ | quote }}{{ else }}$EVERFLAME_TOKEN{{ end }}
          {{- if include "everflame.makesCertificate" $ }}
          tlsCACert: {{ get (include "everflame.certificate" $ | fromYaml).data "ca.crt" | b64dec | quote }}
          {{- else if include "everflame.tlsSecretName" $ }}
          tlsCACert: $EVERFLAME_CA
          {{- end }}
{{- end }}
{{- end }}

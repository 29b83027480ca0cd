{{- define "everflame.name" -}}
{{ .Values.nameOverride | default .Chart.Name | trunc 63 | trimSuffix "-" }}
{{- end }}

{{/* Short enough for a Service's name once "-peers" is added. */}}
{{- define "everflame.fullname" -}}
{{- $name := include "everflame.name" . }}
{{- $joined := contains $name .Release.Name | ternary .Release.Name (printf "%s-%s" .Release.Name $name) }}
{{- .Values.fullnameOverride | default $joined | replace "." "-" | trunc 57 | trimSuffix "-" }}
{{- end }}

{{/* For what all namespaces share, so that two releases of one name do not collide. */}}
{{- define "everflame.clusterWideName" -}}
{{ include "everflame.fullname" . }}.{{ .Release.Namespace }}
{{- end }}

{{- define "everflame.selectorLabels" -}}
app.kubernetes.io/name: {{ include "everflame.name" . | quote }}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{/* Takes (list $ FURTHER-LABELS). */}}
{{- define "everflame.labels" -}}
{{- $ := first . }}
{{- $standard := dict
  "app.kubernetes.io/version" $.Chart.AppVersion
  "app.kubernetes.io/managed-by" $.Release.Service
  "helm.sh/chart" (printf "%s-%s" $.Chart.Name $.Chart.Version | replace "+" "_") }}
{{- merge (include "everflame.selectorLabels" $ | fromYaml) (last .) $.Values.commonLabels $standard | toYaml }}
{{- end }}

{{/* Takes a dict of root, and optionally name, suffix, namespace, labels and annotations. */}}
{{- define "everflame.metadata" -}}
name: {{ .name | default (print (include "everflame.fullname" .root) (.suffix | default "")) | quote }}
namespace: {{ .namespace | default .root.Release.Namespace | quote }}
labels: {{- include "everflame.labels" (list .root (.labels | default dict)) | nindent 2 }}
{{- with .annotations }}
annotations: {{- toYaml . | nindent 2 }}
{{- end }}
{{- end }}

{{- define "everflame.serviceAccountName" -}}
{{- if .Values.serviceAccount.create }}
{{- .Values.serviceAccount.name | default (include "everflame.fullname" .) }}
{{- else }}
{{- required "serviceAccount.create is off, so serviceAccount.name must name an account" .Values.serviceAccount.name }}
{{- end }}
{{- end }}

{{- define "everflame.image" -}}
{{- with .Values.image }}
{{- .repository }}{{ if .digest }}@{{ .digest }}{{ else }}:{{ .tag | default $.Chart.AppVersion }}{{ end }}
{{- end }}
{{- end }}

{{- define "everflame.scheme" -}}
{{ include "everflame.tlsSecretName" . | empty | ternary "http" "https" }}
{{- end }}

{{- define "everflame.host" -}}
{{ include "everflame.fullname" . }}.{{ .Release.Namespace }}.svc
{{- end }}

{{- define "everflame.peersHost" -}}
{{ include "everflame.fullname" . }}-peers.{{ .Release.Namespace }}.svc
{{- end }}

{{- define "everflame.url" -}}
{{ include "everflame.scheme" . }}://{{ include "everflame.host" . }}:{{ .Values.service.port }}
{{- end }}

{{- define "everflame.tokenSecretName" -}}
{{ .Values.token.existingSecret | default (include "everflame.fullname" .) }}
{{- end }}

{{/* The token in the cluster, or a new one. It is remembered, as two templates need the same. */}}
{{- define "everflame.token" -}}
{{- if not (hasKey . "everflameToken") }}
{{- $secret := lookup "v1" "Secret" .Release.Namespace (include "everflame.fullname" .) }}
{{- $_ := set . "everflameToken" (dig "data" .Values.token.key "" $secret | b64dec | default (randAlphaNum 48)) }}
{{- end }}
{{- .everflameToken }}
{{- end }}

{{/*
The stores as the agent's configuration spells them ("config"), and the sources of the volume that
holds their credentials ("sources").
*/}}
{{- define "everflame.stores" -}}
{{- $config := dict }}
{{- $sources := list }}
{{- $files := dict "bearerTokenSecret" "bearer_token_file" "passwordSecret" "password_file" "caSecret" "ca_file" }}
{{- range $kind, $stores := .Values.stores }}
  {{- $entries := list }}
  {{- range $index, $store := $stores }}
    {{- $entry := pick $store "url" "tenant" "username" "headers" }}
    {{- range $field, $key := $files }}
      {{- with get $store $field }}
        {{- $path := printf "%s-%d-%s" (snakecase $kind) $index $key }}
        {{- $_ := set $entry $key (print "/etc/everflame/stores/" $path) }}
        {{- $sources = append $sources (dict "secret" (dict "name" .name "items" (list (dict "key" .key "path" $path)))) }}
      {{- end }}
    {{- end }}
    {{- $entries = append $entries $entry }}
  {{- end }}
  {{- if $entries }}{{ $_ := set $config (snakecase $kind) $entries }}{{ end }}
{{- end }}
{{- dict "config" $config "sources" $sources | toYaml }}
{{- end }}

{{- define "everflame.config" -}}
{{- $own := dict
  "kubernetes" true
  "listen" (.Values.service.ipv6 | ternary "[::]:7979" ":7979")
  "token_file" "/etc/everflame/token/token"
  "data_dir" "/var/lib/everflame/history" }}
{{- if .Values.peers.enabled }}
  {{- $_ := set $own "peers" (list (printf "dns:%s:7979" (include "everflame.peersHost" .))) }}
{{- end }}
{{- if include "everflame.tlsSecretName" . }}
  {{- $_ := set $own "tls_cert_file" "/etc/everflame/tls/tls.crt" }}
  {{- $_ := set $own "tls_key_file" "/etc/everflame/tls/tls.key" }}
  {{- if .Values.peers.enabled }}{{ $_ := set $own "peer_ca_file" "/etc/everflame/tls/ca.crt" }}{{ end }}
{{- end }}
{{- merge $own (include "everflame.stores" . | fromYaml).config (.Values.config | default dict) | toYaml }}
{{- end }}

{{- define "everflame.capabilities" -}}
{{- with .Values.security }}
{{- concat (get .capabilitySets .capabilities) .extraCapabilities | uniq | toJson }}
{{- end }}
{{- end }}

{{/* Before Kubernetes 1.30, AppArmor is chosen by an annotation with this value. */}}
{{- define "everflame.appArmorAnnotation" -}}
{{- if semverCompare "<1.30.0-0" .Capabilities.KubeVersion.Version }}
{{- with .Values.security.appArmorProfile }}
{{- get (dict "Unconfined" "unconfined" "RuntimeDefault" "runtime/default" "Localhost" (print "localhost/" .localhostProfile)) .type }}
{{- end }}
{{- end }}
{{- end }}

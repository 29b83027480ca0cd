{{/* Empty without TLS. `helm upgrade --reuse-values` may leave tls.enabled unset, which is on. */}}
{{- define "everflame.tlsSecretName" -}}
{{- $tls := .Values.tls | default dict }}
{{- if dig "enabled" true $tls }}
{{- $tls.existingSecret | default (print (include "everflame.fullname" .) "-agent-tls") }}
{{- else if $tls.existingSecret }}
{{- fail "tls.existingSecret has no effect while tls.enabled is off; remove one of them" }}
{{- end }}
{{- end }}

{{/* Not empty if the certificate is the chart's own. */}}
{{- define "everflame.makesCertificate" -}}
{{- if and (include "everflame.tlsSecretName" .) (not (.Values.tls).existingSecret) }}true{{ end }}
{{- end }}

{{/*
The chart's certificate as YAML: the Secret's "data", and the day on which it "expires". That in the
cluster is kept until its last year. It is remembered, as two templates need the same.
The authority's key is thrown away, so whoever trusts it trusts only this one certificate.
*/}}
{{- define "everflame.certificate" -}}
{{- if not (hasKey . "everflameCertificate") }}
  {{- $secret := lookup "v1" "Secret" .Release.Namespace (include "everflame.tlsSecretName" .) }}
  {{- $data := pick (dig "data" dict $secret) "ca.crt" "tls.crt" "tls.key" }}
  {{- $expires := dig "metadata" "annotations" "everflame.io/expires" "" $secret }}
  {{- if or (lt (len $data) 3) (lt $expires (now | dateModify "8760h" | date "2006-01-02")) }}
    {{- $days := 3650 }}
    {{- $name := include "everflame.fullname" . }}
    {{- $host := include "everflame.host" . }}
    {{- $hosts := list $name (trimSuffix ".svc" $host) $host (print $host ".cluster.local") (include "everflame.peersHost" .) }}
    {{- /* An ECDSA handshake costs a starved agent a fraction of what RSA does. */}}
    {{- $authority := genCAWithKey "Everflame authority" $days (genPrivateKey "ecdsa") }}
    {{- $own := genSignedCertWithKey "Everflame agent" nil $hosts $days $authority (genPrivateKey "ecdsa") }}
    {{- $data = dict "ca.crt" (b64enc $authority.Cert) "tls.crt" (b64enc $own.Cert) "tls.key" (b64enc $own.Key) }}
    {{- $expires = now | dateModify (printf "%dh" (mul $days 24)) | date "2006-01-02" }}
  {{- end }}
  {{- $_ := set . "everflameCertificate" (dict "data" $data "expires" $expires) }}
{{- end }}
{{- toYaml .everflameCertificate }}
{{- end }}

{{- /*
A Secret that exists is kept. Each is immutable, so that a rendering which cannot see the cluster fails to apply, and
does not replace the authority under a running fleet. Nothing would renew them, so they last a century.
*/}}
{{- define "flyball.secret" }}
---
apiVersion: v1
kind: Secret
metadata:
  name: {{ .name }}
  namespace: {{ .namespace }}
  annotations: {helm.sh/resource-policy: keep}
type: kubernetes.io/tls
immutable: true
data:
  ca.crt: {{ b64enc .ca.Cert }}
  tls.crt: {{ b64enc .pair.Cert }}
  tls.key: {{ b64enc .pair.Key }}
{{- end }}

{{- if .Values.certificates.create }}
{{- $name := include "flyball.name" . }}
{{- $here := .Release.Namespace }}
{{- $days := 36500 }}

{{- $ca := dict }}
{{- with lookup "v1" "Secret" $here (print $name "-ca") }}
{{- $ca = buildCustomCert (get .data "tls.crt") (get .data "tls.key") }}
{{- else }}
{{- $ca = genCAWithKey (print $name "-ca") $days (genPrivateKey "ecdsa") }}
{{- end }}
{{- include "flyball.secret" (dict "name" (print $name "-ca") "namespace" $here "ca" $ca "pair" $ca) }}

{{- /* Only a controller's certificate has names, so no other can pass for a server. */}}
{{- $users := list
  (dict "role" "controller" "namespace" $here "ips" (list "127.0.0.1") "hosts" (list "localhost" (print "*." (include "flyball.domain" .))))
  (dict "role" "operator" "namespace" $here) }}
{{- range include "flyball.namespaces" . | fromJsonArray }}
{{- $users = append $users (dict "role" "agent" "namespace" .) }}
{{- end }}

{{- range $user := $users }}
{{- $secret := printf "%s-%s-etcd" $name $user.role }}
{{- $pair := dict }}
{{- with lookup "v1" "Secret" $user.namespace $secret }}
{{- $pair = buildCustomCert (get .data "tls.crt") (get .data "tls.key") }}
{{- else }}
{{- $pair = genSignedCertWithKey (print "flyball-" $user.role) ($user.ips | default list) ($user.hosts | default list) $days $ca (genPrivateKey "ecdsa") }}
{{- end }}
{{- include "flyball.secret" (dict "name" $secret "namespace" $user.namespace "ca" $ca "pair" $pair) }}
{{- end }}
{{- end }}

{{/* What every object's name starts with. It leaves room for the suffixes, and for Kubernetes's own. */}}
{{- define "flyball.name" -}}
{{ contains "flyball" .Release.Name | ternary .Release.Name (print .Release.Name "-flyball") | trunc 40 | trimSuffix "-" }}
{{- end }}

{{/* Takes the root and a component. */}}
{{- define "flyball.selector" -}}
app.kubernetes.io/name: flyball
app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
app.kubernetes.io/component: {{ last . }}
{{- end }}

{{/* Marks a pod that has an agent of this installation: it may reach etcd, and is scraped on port 9773. */}}
{{- define "flyball.agentLabel" -}}
flyball/agent-of: {{ include "flyball.name" . | quote }}
{{- end }}

{{/* The namespaces that have agents, as a JSON list. */}}
{{- define "flyball.namespaces" -}}
{{ prepend .Values.namespaces .Release.Namespace | uniq | toJson }}
{{- end }}

{{/* A NetworkPolicy peer's selector for those namespaces. */}}
{{- define "flyball.namespaceSelector" -}}
namespaceSelector:
  matchExpressions:
    - {key: kubernetes.io/metadata.name, operator: In, values: {{ include "flyball.namespaces" . }}}
{{- end }}

{{- define "flyball.domain" -}}
{{ include "flyball.name" . }}-etcd.{{ .Release.Namespace }}.svc
{{- end }}

{{/* Takes the root and a port, and gives that port of each controller, between commas. */}}
{{- define "flyball.members" -}}
{{- $root := first . }}
{{- range $i := until 3 }}{{ if $i }},{{ end }}{{ include "flyball.name" $root }}-{{ $i }}.{{ include "flyball.domain" $root }}:{{ last $ }}{{ end }}
{{- end }}

{{/* The flags for the certificate that is mounted at /etc/flyball/etcd. */}}
{{- define "flyball.certificateFlags" -}}
- --etcd.ca-file=/etc/flyball/etcd/ca.crt
- --etcd.cert-file=/etc/flyball/etcd/tls.crt
- --etcd.key-file=/etc/flyball/etcd/tls.key
{{- end }}

{{/* The volume of all policy files. A team's ConfigMap that is missing holds up no pod. */}}
{{- define "flyball.policyVolume" -}}
- name: policies
  projected:
    sources:
      - configMap: {name: {{ include "flyball.name" . }}-policies}
      {{- range .Values.policyConfigMaps }}
      - configMap: {name: {{ quote . }}, optional: true}
      {{- end }}
{{- end }}

{{/* Takes the root and a component, and gives what both kinds of pod have. */}}
{{- define "flyball.pod" -}}
{{- $values := get (first .).Values (last .) -}}
automountServiceAccountToken: false
enableServiceLinks: false
imagePullSecrets: {{ toJson (first .).Values.imagePullSecrets }}
priorityClassName: {{ quote $values.priorityClassName }}
nodeSelector: {{ toJson $values.nodeSelector }}
tolerations: {{ toJson $values.tolerations }}
securityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile: {type: RuntimeDefault}
topologySpreadConstraints:
  {{- range list "kubernetes.io/hostname" "topology.kubernetes.io/zone" }}
  - topologyKey: {{ . }}
    maxSkew: 1
    whenUnsatisfiable: ScheduleAnyway
    labelSelector:
      matchLabels: {{- include "flyball.selector" $ | nindent 8 }}
  {{- end }}
{{- end }}

{{/* What every container has. Its metrics port is named flyball, and no outage elsewhere fails these probes. */}}
{{- define "flyball.container" -}}
image: {{ required "set image to one built from deploy/Dockerfile" .Values.image | quote }}
readinessProbe: {httpGet: {path: /-/ready, port: flyball}, periodSeconds: 5, timeoutSeconds: 5}
livenessProbe: {httpGet: {path: /-/healthy, port: flyball}, timeoutSeconds: 5, failureThreshold: 6}
securityContext: {allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: {drop: [ALL]}}
{{- end }}

{{/* Takes the root and a component. */}}
{{- define "flyball.disruptionBudget" -}}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ include "flyball.name" (first .) }}-{{ last . }}
  namespace: {{ (first .).Release.Namespace }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- include "flyball.selector" . | nindent 6 }}
{{- end }}

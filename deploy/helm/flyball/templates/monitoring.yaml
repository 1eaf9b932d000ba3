{{- /* The files are links to those in deploy/prometheus and deploy/grafana. */}}
{{- $name := include "flyball.name" . }}
{{- $values := .Values.monitoring }}
{{- if $values.podMonitor }}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: {{ $name }}-controller
  namespace: {{ .Release.Namespace }}
  labels: {{ toJson $values.labels }}
spec:
  selector:
    matchLabels: {{- include "flyball.selector" (list . "controller") | nindent 6 }}
  podMetricsEndpoints:
    - {port: flyball, interval: {{ $values.interval }}}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: {{ $name }}-agents
  namespace: {{ .Release.Namespace }}
  labels: {{ toJson $values.labels }}
spec:
  namespaceSelector: {matchNames: {{ include "flyball.namespaces" . }}}
  selector:
    matchLabels: {{- include "flyball.agentLabel" . | nindent 6 }}
  podMetricsEndpoints:
    - {port: flyball, interval: {{ $values.interval }}}
{{- end }}
{{- if $values.prometheusRule }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace }}
  labels: {{ toJson $values.labels }}
spec: {{- .Files.Get "files/alerts.yaml" | nindent 2 }}
{{- end }}
{{- if $values.dashboard }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $name }}-dashboard
  namespace: {{ .Release.Namespace }}
  labels: {grafana_dashboard: "1"}
data:
  flyball.json: {{ .Files.Get "files/dashboard.json" | quote }}
{{- end }}

{{- if .Values.networkPolicy.enabled }}
{{- $name := include "flyball.name" . }}
{{- $controllers := include "flyball.selector" (list . "controller") | fromYaml | toJson -}}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ $name }}-controller
  namespace: {{ .Release.Namespace }}
spec:
  podSelector: {matchLabels: {{ $controllers }}}
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: 2380}]
      from:
        - podSelector: {matchLabels: {{ $controllers }}}
    - ports: [{port: 2379}]
      from:
        - {{ include "flyball.namespaceSelector" . | indent 10 | trim }}
          podSelector:
            matchLabels: {{- include "flyball.agentLabel" . | nindent 14 }}
    - ports: [{port: 9770}]
      from:
        - podSelector: {}
        {{- range .Values.networkPolicy.console }}
        - {{ toJson . }}
        {{- end }}
    - ports: [{port: 9773}]
      from:
        - podSelector: {}
        {{- range .Values.networkPolicy.monitors }}
        - {{ toJson . }}
        {{- end }}
{{- if .Values.agent.enabled }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ $name }}-agent
  namespace: {{ .Release.Namespace }}
spec:
  podSelector:
    matchLabels: {{- include "flyball.selector" (list . "agent") | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - from: {{ .Values.networkPolicy.gateways | default (list (include "flyball.namespaceSelector" . | fromYaml)) | toJson }}
    - ports: [{port: 9773}]
      from:
        - podSelector: {matchLabels: {{ $controllers }}}
        {{- range .Values.networkPolicy.monitors }}
        - {{ toJson . }}
        {{- end }}
{{- end }}
{{- end }}

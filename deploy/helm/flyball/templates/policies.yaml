apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "flyball.name" . }}-policies
  namespace: {{ .Release.Namespace }}
data:
  {{- range $team, $file := .Values.policies | default (dict "none" (dict "policies" list)) }}
  {{ trimSuffix ".yaml" $team }}.yaml: {{ kindIs "string" $file | ternary $file (toYaml $file) | quote }}
  {{- end }}

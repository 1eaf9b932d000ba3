{{- if .Values.agent.enabled }}
{{- $name := include "flyball.name" . }}
{{- $agent := list . "agent" }}
{{- $values := .Values.agent -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $name }}-agent
  namespace: {{ .Release.Namespace }}
spec:
  replicas: {{ $values.replicas }}
  selector:
    matchLabels: {{- include "flyball.selector" $agent | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "flyball.selector" $agent | nindent 8 }}
        {{- include "flyball.agentLabel" . | nindent 8 }}
      annotations: {{ toJson $values.podAnnotations }}
    spec:
      {{- include "flyball.pod" $agent | nindent 6 }}
      containers:
        - name: agent
          command:
            - agent
            - --etcd.endpoints={{ include "flyball.members" (list . 2379) }}
            {{- include "flyball.certificateFlags" . | nindent 12 }}
            - --config.file=/etc/flyball/policies # for a new pod while etcd is down
            - --web.listen-address=:9771
            - --rls.listen-address=:8081
            {{- range $values.extraArgs }}
            - {{ quote . }}
            {{- end }}
          ports:
            - {name: flyball, containerPort: 9771}
            - {name: rls, containerPort: 8081}
          {{- include "flyball.container" (list . "flyball") | nindent 10 }}
          lifecycle:
            preStop: {sleep: {seconds: 5}} # until the Service stops sending requests here
          resources: {{ toJson $values.resources }}
          volumeMounts:
            - {name: policies, mountPath: /etc/flyball/policies, readOnly: true}
            - {name: etcd, mountPath: /etc/flyball/etcd, readOnly: true}
            {{- range $values.extraVolumeMounts }}
            - {{ toJson . }}
            {{- end }}
      volumes:
        {{- include "flyball.policyVolume" . | nindent 8 }}
        - {name: etcd, secret: {secretName: {{ $name }}-agent-etcd, defaultMode: 0440}}
        {{- range $values.extraVolumes }}
        - {{ toJson . }}
        {{- end }}
---
{{ include "flyball.disruptionBudget" $agent }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}-agent
  namespace: {{ .Release.Namespace }}
spec:
  selector: {{- include "flyball.selector" $agent | nindent 4 }}
  sessionAffinity: ClientIP # the end of a request must reach the agent that admitted it
  ports:
    - {name: http, port: 9771}
    - {name: rls, port: 8081, appProtocol: grpc}
{{- end }}

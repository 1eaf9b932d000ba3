{{- if .Values.agent.enabled }}
{{- $name := include "flyball.name" . }}
{{- $agent := list . "agent" }}
{{- $values := .Values.agent -}}
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ $name }}-agent
  namespace: {{ .Release.Namespace }}
spec:
  replicas: {{ $values.replicas }}
  serviceName: {{ $name }}-agent
  podManagementPolicy: Parallel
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
            - --metrics.listen-address=:9773
            - --rls.listen-address=:8081
            - --spoe.listen-address=:9772
            {{- range $values.extraArgs }}
            - {{ quote . }}
            {{- end }}
          ports:
            - {name: flyball, containerPort: 9773}
            - {name: http, containerPort: 9771}
            - {name: ends, containerPort: 9771, protocol: UDP}
            - {name: envoy, containerPort: 8081}
            - {name: haproxy, containerPort: 9772}
          {{- include "flyball.container" . | nindent 10 }}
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
  sessionAffinity: ClientIP # /v1/done must reach the agent that gave the permit
  ports:
    - {name: http, port: 9771}
    - {name: envoy, port: 8081, appProtocol: grpc}
    - {name: haproxy, port: 9772}
{{- range until (int $values.replicas) }}
---
# A gateway sends the end of each request to every agent, and looks their names up only once. So each has an address that stays.
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}-agent-{{ . }}
  namespace: {{ $.Release.Namespace }}
spec:
  selector: {statefulset.kubernetes.io/pod-name: {{ $name }}-agent-{{ . }}}
  publishNotReadyAddresses: true
  ports:
    - {name: ends, port: 9771, protocol: UDP}
{{- end }}
{{- end }}

{{- $name := include "flyball.name" . }}
{{- $controller := list . "controller" }}
{{- $values := .Values.controller -}}
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace }}
spec:
  replicas: 3
  serviceName: {{ $name }}-etcd
  podManagementPolicy: Parallel # none is ready until it has heard from the others
  minReadySeconds: 30 # an upgrade waits for DNS to have one pod's new address before it stops the next
  selector:
    matchLabels: {{- include "flyball.selector" $controller | nindent 6 }}
  template:
    metadata:
      labels: {{- include "flyball.selector" $controller | nindent 8 }}
      annotations: {{ toJson $values.podAnnotations }}
    spec:
      {{- include "flyball.pod" $controller | nindent 6 }}
      containers:
        - name: controller
          command:
            - controller
            - run
            - --config.file=/etc/flyball/policies
            - --web.listen-address=:9770
            - --metrics.listen-address=:9773
            - --etcd.embedded.members={{ include "flyball.members" (list . 2380) }}
            - --etcd.embedded.self=$(POD_NAME).{{ include "flyball.domain" . }}:2380
            - --etcd.embedded.bind=0.0.0.0
            - --etcd.embedded.port=2379
            - --etcd.embedded.data-dir=/var/lib/flyball/etcd
            {{- include "flyball.certificateFlags" . | nindent 12 }}
            {{- with .Values.prometheus.url }}
            - {{ print "--prometheus.url=" . | quote }}
            {{- else }}
            {{- range include "flyball.namespaces" . | fromJsonArray }}
            - --scrape.target=dns+{{ $name }}-agents.{{ . }}.svc:9773
            {{- end }}
            {{- end }}
            {{- range $values.extraArgs }}
            - {{ quote . }}
            {{- end }}
          env:
            - {name: POD_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
            - {name: FLYBALL_ETCD_ENDPOINTS, value: "127.0.0.1:2379"}
            # For the commands that an operator runs with kubectl exec.
            - {name: FLYBALL_ETCD_CA_FILE, value: /etc/flyball/operator/ca.crt}
            - {name: FLYBALL_ETCD_CERT_FILE, value: /etc/flyball/operator/tls.crt}
            - {name: FLYBALL_ETCD_KEY_FILE, value: /etc/flyball/operator/tls.key}
          ports:
            - {name: flyball, containerPort: 9773}
            - {name: web, containerPort: 9770}
            - {name: etcd, containerPort: 2379}
            - {name: etcd-peer, containerPort: 2380}
          {{- include "flyball.container" . | nindent 10 }}
          # The port is silent until there is a quorum, and a restart would not bring one.
          startupProbe: {httpGet: {path: /-/healthy, port: flyball}, periodSeconds: 5, failureThreshold: 720}
          resources: {{ toJson $values.resources }}
          volumeMounts:
            - {name: data, mountPath: /var/lib/flyball}
            - {name: policies, mountPath: /etc/flyball/policies, readOnly: true}
            - {name: etcd, mountPath: /etc/flyball/etcd, readOnly: true}
            - {name: operator, mountPath: /etc/flyball/operator, readOnly: true}
            {{- range $values.extraVolumeMounts }}
            - {{ toJson . }}
            {{- end }}
      volumes:
        {{- include "flyball.policyVolume" . | nindent 8 }}
        - {name: etcd, secret: {secretName: {{ $name }}-controller-etcd, defaultMode: 0440}}
        - {name: operator, secret: {secretName: {{ $name }}-operator-etcd, defaultMode: 0440}}
        {{- range $values.extraVolumes }}
        - {{ toJson . }}
        {{- end }}
        {{- if not $values.storage.size }}
        - {name: data, emptyDir: {}}
        {{- end }}
  {{- with $values.storage.size }}
  volumeClaimTemplates:
    - apiVersion: v1
      kind: PersistentVolumeClaim
      metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        resources: {requests: {storage: {{ . }}}}
        {{- with $values.storage.className }}
        storageClassName: {{ . }}
        {{- end }}
  {{- end }}
---
{{ include "flyball.disruptionBudget" $controller }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace }}
spec:
  selector: {{- include "flyball.selector" $controller | nindent 4 }}
  sessionAffinity: ClientIP # each controller keeps its own charts
  ports:
    - {name: web, port: 9770, targetPort: web}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}-etcd
  namespace: {{ .Release.Namespace }}
spec:
  clusterIP: None
  publishNotReadyAddresses: true # members must find each other to become ready
  selector: {{- include "flyball.selector" $controller | nindent 4 }}
  ports:
    - {name: etcd, port: 2379, appProtocol: tls}
    - {name: etcd-peer, port: 2380, appProtocol: tls}
{{- if not .Values.prometheus.url }}
{{- range include "flyball.namespaces" . | fromJsonArray }}
---
# The controllers scrape every address of this name.
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}-agents
  namespace: {{ . }}
spec:
  clusterIP: None
  publishNotReadyAddresses: true # an overloaded pod may fail its probes, and is the one to hear from
  selector: {{- include "flyball.agentLabel" $ | nindent 4 }}
  ports:
    - {name: flyball, port: 9773}
{{- end }}
{{- end }}

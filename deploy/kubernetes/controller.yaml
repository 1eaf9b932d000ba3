# Set the image, and the addresses of your etcd and Prometheus. See docs/deploy.md for the Secret.
apiVersion: v1
kind: ConfigMap
metadata:
  name: flyball-policies
data:
  flyball.yaml: |
    policies:
      - name: checkout
        rate: 500/s
        adapt:
          p99: 200ms
          min_rate: 50/s
          max_rate: 5000/s
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: flyball-controller
spec:
  replicas: 2 # a leader and a standby
  selector:
    matchLabels: {app.kubernetes.io/name: flyball-controller}
  template:
    metadata:
      labels: {app.kubernetes.io/name: flyball-controller}
      annotations: {prometheus.io/scrape: "true", prometheus.io/port: "9770"}
    spec:
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        fsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: flyball-controller}
      containers:
        - name: controller
          image: flyball:local
          command:
            - controller
            - run
            - --config.file=/etc/flyball/policies/flyball.yaml
            - --prometheus.url=http://prometheus:9090
            - --etcd.endpoints=etcd:2379
            - --etcd.ca-file=/etc/flyball/etcd/ca.crt
            - --etcd.cert-file=/etc/flyball/etcd/tls.crt
            - --etcd.key-file=/etc/flyball/etcd/tls.key
            - --web.listen-address=:9770
          ports:
            - {name: web, containerPort: 9770}
          readinessProbe:
            httpGet: {path: /-/ready, port: web}
            periodSeconds: 5
          livenessProbe:
            httpGet: {path: /-/healthy, port: web}
            timeoutSeconds: 5
            failureThreshold: 6
          resources:
            requests: {cpu: 100m, memory: 128Mi}
            limits: {memory: 512Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts: # not with subPath, which never sees an edit
            - {name: policies, mountPath: /etc/flyball/policies, readOnly: true}
            - {name: etcd, mountPath: /etc/flyball/etcd, readOnly: true}
      volumes:
        - name: policies
          configMap: {name: flyball-policies}
        - name: etcd
          secret: {secretName: flyball-controller-etcd, defaultMode: 0440}
---
apiVersion: v1
kind: Service
metadata:
  name: flyball-controller
spec:
  selector: {app.kubernetes.io/name: flyball-controller}
  sessionAffinity: ClientIP # each controller keeps its own charts
  ports:
    - {name: web, port: 9770, targetPort: web}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: flyball-controller
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: flyball-controller}

# A service in any language behind the agent's proxy. Replace the container `app` with your own.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: checkout
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: checkout}
  template:
    metadata:
      labels: {app.kubernetes.io/name: checkout}
      annotations: {prometheus.io/scrape: "true", prometheus.io/port: "9771"}
    spec:
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: 40
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        fsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: app
          image: checkout:local
          readinessProbe:
            tcpSocket: {port: 8080} # not through the proxy, which refuses under overload
          lifecycle:
            preStop: {sleep: {seconds: 25}} # outlives the agent's pause and its 20-second drain
          resources:
            requests: {cpu: 500m, memory: 256Mi}
            limits: {memory: 256Mi}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
        - name: agent
          image: flyball:local
          command:
            - agent
            - --etcd.endpoints=etcd:2379
            - --etcd.ca-file=/etc/flyball/etcd/ca.crt
            - --etcd.cert-file=/etc/flyball/etcd/tls.crt
            - --etcd.key-file=/etc/flyball/etcd/tls.key
            - --config.file=/etc/flyball/policies/flyball.yaml # for a new pod while etcd is down
            - --web.listen-address=:9771
            - --proxy.listen-address=:8000
            - --proxy.upstream=http://127.0.0.1:8080
            - --proxy.policy=checkout
          ports:
            - {name: http, containerPort: 8000}
            - {name: web, containerPort: 9771}
          readinessProbe:
            httpGet: {path: /-/ready, port: web}
            periodSeconds: 5
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /-/healthy, port: web}
            timeoutSeconds: 5
            failureThreshold: 6
          lifecycle:
            preStop: {sleep: {seconds: 5}} # until the Service stops sending requests here
          resources:
            requests: {cpu: 100m, memory: 64Mi}
            limits: {memory: 256Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: policies, mountPath: /etc/flyball/policies, readOnly: true}
            - {name: etcd, mountPath: /etc/flyball/etcd, readOnly: true}
      volumes:
        - name: policies
          configMap: {name: flyball-policies}
        - name: etcd
          secret: {secretName: flyball-agent-etcd, defaultMode: 0440}
---
apiVersion: v1
kind: Service
metadata:
  name: checkout
spec:
  selector: {app.kubernetes.io/name: checkout}
  ports:
    - {name: http, port: 80, targetPort: http}

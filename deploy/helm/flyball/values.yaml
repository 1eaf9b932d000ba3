# The image that deploy/Dockerfile builds, with its tag. Nothing else is required.
image: ""
imagePullSecrets: []

# Policy files, by name: each as YAML, or as text from --set-file. Edits take effect with no restart.
#   shop:
#     policies:
#       - {name: checkout, adapt: {p99: 200ms}}
policies: {}
# ConfigMaps in this namespace that teams keep themselves. Each key is one more policy file, such as search.yaml.
policyConfigMaps: []

# The other namespaces that have agents. Each must exist, and is given the agents' certificate.
namespaces: []

prometheus:
  # Where signals are read. Without it the controllers scrape the agents, which gives all but PromQL signals.
  url: ""

certificates:
  # Turn this off to bring your own Secrets, as you must where the chart is applied by `helm template`.
  create: true

controller:
  # Each controller's volume. With no size it is an emptyDir, and a new pod copies the data from the others.
  storage: {size: 4Gi, className: ""}
  resources:
    requests: {cpu: 200m, memory: 256Mi}
    limits: {memory: 2Gi}
  extraArgs: []
  extraVolumes: []
  extraVolumeMounts: []
  podAnnotations: {}
  priorityClassName: ""
  nodeSelector: {}
  tolerations: []

# Agents that gateways share.
agent:
  enabled: false
  replicas: 2
  resources:
    requests: {cpu: 200m, memory: 128Mi}
    limits: {memory: 512Mi}
  extraArgs: []
  extraVolumes: []
  extraVolumeMounts: []
  podAnnotations: {}
  priorityClassName: ""
  nodeSelector: {}
  tolerations: []

networkPolicy:
  enabled: true
  # These are lists of NetworkPolicy peers.
  # Who may read the console and the API, beside the pods of this namespace. Nothing there makes a change.
  console: []
  # Who else may scrape the controllers and the shared agents. The default lets Prometheus in.
  monitors:
    - namespaceSelector: {}
      podSelector:
        matchExpressions:
          - {key: app.kubernetes.io/name, operator: In, values: [prometheus, prometheus-agent, vmagent]}
  # Who may ask the shared agents. The default is any pod in this namespace or one of `namespaces`.
  gateways: []

# For Prometheus Operator, and Grafana's sidecar.
monitoring:
  podMonitor: false
  prometheusRule: false
  dashboard: false
  # What your Prometheus selects monitors and rules by, such as {release: kube-prometheus-stack}.
  labels: {}
  # The control loop is no faster than this.
  interval: 5s

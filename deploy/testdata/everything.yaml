# Values that turn on every part of the chart.
imagePullSecrets: [{name: registry}]
policies:
  shop:
    policies:
      - {name: checkout, adapt: {p99: 200ms}}
policyConfigMaps: [search-policies]
namespaces: [shop]
prometheus: {url: "http://prometheus-operated.monitoring.svc:9090"}
controller: &extras
  extraArgs: [--log.format=json]
  extraVolumes: [{name: extra, secret: {secretName: extra}}]
  extraVolumeMounts: [{name: extra, mountPath: /etc/extra}]
  podAnnotations: {a: b}
  nodeSelector: {pool: system}
  tolerations: [{key: system, operator: Exists}]
agent:
  <<: *extras
  enabled: true
monitoring: {podMonitor: true, prometheusRule: true, dashboard: true, labels: {release: prometheus}}

# Scales on offered and forecast load, which shedding does not hide. See docs/control.md.
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: checkout
spec:
  scaleTargetRef: {name: checkout}
  minReplicaCount: 2
  maxReplicaCount: 50
  triggers:
    - type: prometheus
      metricType: AverageValue
      metadata:
        # KEDA asks from its own namespace, so give Prometheus's.
        serverAddress: http://prometheus.default.svc:9090
        query: max(flyball_recommended_replicas{policy="checkout"})
        threshold: "1" # "0.9" runs about a tenth more replicas
        ignoreNullValues: "false" # or an empty answer is read as zero

# The policies that the gateways in deploy/ name.
policies:
  - name: per-address
    rate: 100/s
    key: ip
    scope: instance
  - name: site
    rate: 50/s
    burst: 10 # no more than the service can finish within its target
    adapt:
      # A gateway never says when a request ends, so latency comes from the service's own histogram.
      signals:
        - name: latency
          query: histogram_quantile(0.99, sum by (le) (rate(http_request_duration_seconds_bucket{job="site"}[20s])))
          target: 0.2

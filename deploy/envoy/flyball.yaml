# The policies that the two Envoy configurations here name.
policies:
  - name: site
    rate: 500/s
  - name: per-ip
    rate: 100/m
    burst: 20
    key: ip
    scope: instance # with several agents, use redis

# The policies that the Envoy configurations here name.
policies:
  - name: site
    rate: 500/s
    # With ext_proc, add the guard:
    # adapt: {p99: 200ms}
  - name: per-ip
    rate: 100/m
    burst: 20
    key: ip
    scope: instance # with several agents, use redis

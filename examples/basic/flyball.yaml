policies:
  - name: checkout
    rate: 500/s
    adapt:
      p99: 200ms
  - name: per-user
    rate: 10/m
    burst: 3
    key: header:X-Api-Key
    scope: instance

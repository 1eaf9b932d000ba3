policies:
  - name: web
    rate: 500/s
    adapt:
      p99: 200ms
      min_rate: 20/s
      max_rate: 5000/s
  - name: per-user
    rate: 600/m
    burst: 20
    key: header:X-Api-Key
    scope: redis

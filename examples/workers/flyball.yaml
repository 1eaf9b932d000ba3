policies:
  - name: upstream
    rate: 10/s
    burst: 1
    scope: redis

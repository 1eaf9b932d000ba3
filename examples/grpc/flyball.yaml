policies:
  - name: calls
    rate: 1000/s
    tenant: header:x-tenant
    adapt:
      p99: 100ms
  - name: streams
    concurrency: 100
    scope: instance

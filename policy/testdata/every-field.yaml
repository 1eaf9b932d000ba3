version: 1
policies:
  - name: checkout
    rate: 500/s
    burst: 50
    concurrency: 200
    scope: fleet
    mode: shadow
    priority: header:X-Priority
    tenant: query:org
    queue: {size: 100, timeout: 1.5s}
    adapt:
      p99: 200ms
      cpu: 80%
      queue: 100
      min_rate: 50/s
      max_rate: 5000/s
      signals:
        - name: backlog
          query: sum(jobs_waiting{queue="orders"} > 0)
          target: 1000
  - name: per-address
    rate: 100/m
    algorithm: sliding_window
    key: ip
    max_keys: 50000
    scope: instance
    trusted_proxies: [10.0.0.0/8, 192.0.2.1, "2001:db8::/32"]
    exceptions:
      - {key: "::ffff:192.0.2.7", exempt: true}
      - {key: "2001:DB8:0:1::9", block: true}
      - {key: 198.51.100.4, rate: 10/30s}

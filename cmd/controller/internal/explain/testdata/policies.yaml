policies:
  - {name: checkout, adapt: {p99: 200ms}}
  - {name: model, concurrency: 64, scope: instance, adapt: {first_token: 700ms, queue: 8}}
  - {name: tokens, rate: 100000/m, key: bearer, scope: redis, cost: llm_tokens, fallback: refuse, shards: 4}
  - name: api
    rate: 1000/month
    zone: Europe/Paris
    key: header:X-Api-Key
    max_keys: 50000
    scope: redis
    concurrency: 5
    plan: header:X-Plan
    plans:
      pro: {rate: 100000/month, concurrency: 50}
      team: {concurrency: 10}
    trusted_proxies: [10.0.0.0/8]
    exceptions:
      - {key: s3cret, exempt: true}
      - {network: 192.0.2.7, exempt: true}
      - {network: "2001:db8::/32", block: true}
      - {network: 203.0.113.0/24, rate: 50/month}
  - {name: exports, concurrency: 1, key: query:account, scope: redis, fallback: admit, mode: shadow}
  - {name: login, rate: 5/15m, algorithm: sliding_window, key: ip, scope: instance}
  - {name: mail, rate: 0.5/s, burst: 20, algorithm: leaky_bucket, cost: "response_header:X-Cost"}
  - {name: daily, rate: 1/d, algorithm: fixed_window, scope: redis, concurrency: 3}
  - {name: closed, rate: 0/s}
  - name: shop
    rate: 500/s
    priority: header:X-Priority
    tenant: caller
    queue: {size: 100, timeout: 1s}
    adapt:
      p99: 200ms
      cpu: 80%
      queue: 20
      min_rate: 50/s
      max_rate: 5000/s
      signals: [{name: backlog, query: sum(jobs), target: 1000}]
    schedule:
      - {name: sale, zone: America/New_York, start: 2027-11-26 08:00, end: 2027-11-27 00:00, rate: 4000/s, min_rate: 900/s}
      - {name: backups, zone: UTC, days: [sat, sun], from: "23:00", to: "02:00", max_rate: 800/s}

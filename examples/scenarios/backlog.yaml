# sim run examples/scenarios/backlog.yaml --report=backlog.html
version: 1
description: Requests are quick, but each leaves a job, and the consumers slow down while Prometheus is away.

service:
  instances: 2
  workers: 16
  work:
    - {mean: 10ms, spread: 0.3}
  backlog: {drain: 200/s, deadline: 60s}

load:
  - {for: 3m, rate: 150/s}
  - {for: 17m, rate: 300/s}

events:
  - {at: 10m, drain: 120/s}

metrics:
  scrape_interval: 15s
  outages:
    - {at: 590s, for: 30s}
  signals:
    - {name: jobs, measures: backlog}

policy:
  name: orders
  rate: 200/s
  adapt:
    signals:
      - name: jobs
        query: sum(jobs_waiting{queue="orders"})
        target: 2000

assert:
  min_goodput: 40%

# sim run examples/scenarios/noisy-neighbour.yaml --report=noisy-neighbour.html
version: 1
description: Slow exports flood the eight threads that quick lookups also need.

service:
  workers: 8
  work: [{mean: 10ms, spread: 0.2}]

load:
  - {for: 5m, rate: 100/s}

policy: {name: lookup, adapt: {p99: 200ms}}

endpoints:
  - name: export
    work: [{mean: 1s, spread: 0.1}]
    load:
      - {for: 1m, rate: 2/s}
      - {for: 2m, rate: 20/s}
      - {for: 2m, rate: 2/s}
    policy: {name: export, adapt: {p99: 3s}}

assert:
  endpoints: [{name: main, min_goodput: 99%}]

# sim run examples/scenarios/flash-sale.yaml --report=flash-sale.html
version: 1
description: A sale triples the load, and half the workers are lost in the middle of it.

service:
  instances: 4
  workers: 8            # in each instance, so capacity is 4 x 8 / 40ms = 800/s
  work:
    - {mean: 40ms, spread: 0.5}

load:
  - {for: 2m, rate: 500/s}
  - {for: 20s, rate: 1500/s, ramp: true}
  - {for: 5m, rate: 1500/s}
  - {for: 2m, rate: 500/s}

events:
  - {at: 4m, workers: 4}
  - {at: 6m, workers: 8}

clients:
  timeout: 1s

policy:
  name: checkout
  rate: 800/s
  adapt:
    p99: 250ms

assert:
  max_lost_goodput: 10%
  max_p99: 300ms

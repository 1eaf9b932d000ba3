version: 1
name: model-server
description: A model server is sent three times what it can finish, and then loses half of its batch.
service:
  model:
    step: 10ms
    prefill: 20000
    cache: 400000
    batch: 64
    prompt: {mean: 1000, spread: 0.8}
    output: {mean: 200, spread: 0.8}
load:
  - {for: 2m, rate: 6/s}
  - {for: 15m, rate: 30/s}
events:
  - {at: 10m, batch: 32}
policy: {name: model, adapt: {first_token: 700ms}}
assert:
  max_p99: 700ms
  max_lost_goodput: 5%

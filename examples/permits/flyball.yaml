# The policy that client.py and client.mjs ask about.
policies:
  - name: answers
    rate: 1000/h
    burst: 1000
    key: caller
    scope: instance
    adapt: {p99: 2s}

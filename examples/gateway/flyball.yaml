# The policies that the gateways in deploy/ name.
policies:
  - name: per-address
    rate: 100/s
    key: ip
    scope: instance
  - name: site
    rate: 50/s # all that Traefik enforces; the others can do without it
    burst: 10
    adapt: {p99: 200ms}

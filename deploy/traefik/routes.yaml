http:
  routers:
    site:
      rule: PathPrefix(`/`)
      middlewares: [clear-priority, flyball]
      service: site
  middlewares:
    # Clear any header that a policy names under `priority` or `plan`, or set it here.
    clear-priority:
      headers:
        customRequestHeaders:
          X-Priority: ""
    # While the agent is down Traefik answers 500. It has no setting that admits.
    flyball:
      forwardAuth:
        address: http://127.0.0.1:9771/v1/auth/traefik?policy=per-address&policy=site
        trustForwardHeader: false
  services:
    site:
      loadBalancer:
        servers:
          - url: http://127.0.0.1:8080

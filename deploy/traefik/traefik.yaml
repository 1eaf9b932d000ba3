# Traefik, asking a flyball agent about each request. See docs/gateways.md.
#   traefik --configFile=deploy/traefik/traefik.yaml
global:
  checkNewVersion: false
  sendAnonymousUsage: false
entryPoints:
  web:
    address: 127.0.0.1:8000
providers:
  file:
    filename: deploy/traefik/routes.yaml

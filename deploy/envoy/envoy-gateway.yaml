# Envoy Gateway, asking the agents behind the Service flyball-agent about each request of the Gateway eg.
# It cannot pass parameters, so start them with: --rls.listen-address=:8081 --auth.routes-file=...
apiVersion: gateway.envoyproxy.io/v1alpha1
kind: EnvoyExtensionPolicy
metadata:
  name: flyball
spec:
  targetRefs:
    - {group: gateway.networking.k8s.io, kind: Gateway, name: eg}
  extProc:
    - backendRefs:
        - {name: flyball-agent, port: 8081}
      failOpen: true
      messageTimeout: 1s
      # Each of these sends the headers and no body. The response's end the request.
      processingMode:
        request: {}
        response: {}
---
# Name any header that a policy reads under `priority` or `plan`, so that clients cannot set it.
apiVersion: gateway.envoyproxy.io/v1alpha1
kind: ClientTrafficPolicy
metadata:
  name: flyball
spec:
  targetRefs:
    - {group: gateway.networking.k8s.io, kind: Gateway, name: eg}
  headers:
    earlyRequestHeaders:
      remove: [x-priority]

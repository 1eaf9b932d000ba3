# Istio's ingress gateway, asking the agents behind the Service flyball-agent about each request.
# Start them with --rls.listen-address=:8081, and name that port grpc in the Service.
apiVersion: networking.istio.io/v1alpha3
kind: EnvoyFilter
metadata:
  name: flyball
  namespace: istio-system
spec:
  workloadSelector:
    labels: {istio: ingressgateway}
  configPatches:
    - applyTo: HTTP_FILTER
      match:
        context: GATEWAY
        listener:
          filterChain:
            filter:
              name: envoy.filters.network.http_connection_manager
              subFilter: {name: envoy.filters.http.router}
      patch:
        operation: INSERT_BEFORE
        value:
          name: envoy.filters.http.ext_proc
          typed_config:
            "@type": type.googleapis.com/envoy.extensions.filters.http.ext_proc.v3.ExternalProcessor
            failure_mode_allow: true
            message_timeout: 1s
            processing_mode: {request_header_mode: SEND, response_header_mode: SEND}
            # Name any header that a policy reads under `priority` or `plan`, so that clients cannot set it.
            forward_rules:
              disallowed_headers:
                patterns: [{exact: x-priority}]
            grpc_service:
              envoy_grpc:
                cluster_name: outbound|8081||flyball-agent.default.svc.cluster.local
                authority: flyball-agent.default.svc.cluster.local
              initial_metadata: [{key: flyball-query, value: policy=site&policy=per-ip}]

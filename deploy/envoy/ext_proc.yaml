# Envoy's ext_proc filter, which gets the guard from: agent --config.file=flyball.yaml --rls.listen-address=127.0.0.1:8081
static_resources:
  listeners:
    - name: ingress
      address:
        socket_address: {address: 127.0.0.1, port_value: 10000}
      filter_chains:
        - filters:
            - name: envoy.filters.network.http_connection_manager
              typed_config:
                "@type": type.googleapis.com/envoy.extensions.filters.network.http_connection_manager.v3.HttpConnectionManager
                stat_prefix: ingress
                # Without this, a client picks its own address with X-Forwarded-For.
                use_remote_address: true
                route_config:
                  request_headers_to_remove: [x-priority]
                  virtual_hosts:
                    - name: site
                      domains: ["*"]
                      routes:
                        - match: {prefix: /}
                          route: {cluster: service}
                http_filters:
                  - name: envoy.filters.http.ext_proc
                    typed_config:
                      "@type": type.googleapis.com/envoy.extensions.filters.http.ext_proc.v3.ExternalProcessor
                      failure_mode_allow: true
                      message_timeout: 1s
                      # The response's headers are what tells the agent that a request has ended.
                      processing_mode: {request_header_mode: SEND, response_header_mode: SEND}
                      # Name any header that a policy reads under `priority` or `plan`, so that clients cannot set it.
                      forward_rules:
                        disallowed_headers:
                          patterns: [{exact: x-priority}]
                      grpc_service:
                        envoy_grpc: {cluster_name: flyball}
                        initial_metadata: [{key: flyball-query, value: policy=site&policy=per-ip}]
                  - name: envoy.filters.http.router
                    typed_config:
                      "@type": type.googleapis.com/envoy.extensions.filters.http.router.v3.Router
  clusters:
    - name: service
      load_assignment:
        cluster_name: service
        endpoints:
          - lb_endpoints:
              - endpoint:
                  address:
                    socket_address: {address: 127.0.0.1, port_value: 8080}
    - name: flyball
      # Each request in flight has a stream, and Envoy's default of 1,024 would admit any more unasked.
      circuit_breakers:
        thresholds: [{max_requests: 100000, max_pending_requests: 100000}]
      typed_extension_protocol_options:
        envoy.extensions.upstreams.http.v3.HttpProtocolOptions:
          "@type": type.googleapis.com/envoy.extensions.upstreams.http.v3.HttpProtocolOptions
          explicit_http_config: {http2_protocol_options: {}}
      load_assignment:
        cluster_name: flyball
        endpoints:
          - lb_endpoints:
              - endpoint:
                  address:
                    socket_address: {address: 127.0.0.1, port_value: 8081}

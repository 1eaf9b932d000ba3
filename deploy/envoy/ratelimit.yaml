# Envoy's rate limit filter, asking: agent --config.file=flyball.yaml --rls.listen-address=127.0.0.1:8081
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
                      rate_limits:
                        - actions:
                            - generic_key: {descriptor_key: policy, descriptor_value: site}
                        - actions:
                            - generic_key: {descriptor_key: policy, descriptor_value: per-ip}
                            - remote_address: {}
                http_filters:
                  - name: envoy.filters.http.ratelimit
                    typed_config:
                      "@type": type.googleapis.com/envoy.extensions.filters.http.ratelimit.v3.RateLimit
                      domain: flyball
                      # Longer than --redis.timeout, so that a fallback's answer arrives in time.
                      timeout: 0.1s
                      failure_mode_deny: false
                      enable_x_ratelimit_headers: DRAFT_VERSION_03
                      enable_retry_after_header: true # remove this if your Envoy is too old to know it
                      rate_limit_service:
                        transport_api_version: V3
                        grpc_service:
                          envoy_grpc: {cluster_name: flyball}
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
      load_assignment:
        cluster_name: flyball
        endpoints:
          - lb_endpoints:
              - endpoint:
                  address:
                    socket_address: {address: 127.0.0.1, port_value: 8081}
      typed_extension_protocol_options:
        envoy.extensions.upstreams.http.v3.HttpProtocolOptions:
          "@type": type.googleapis.com/envoy.extensions.upstreams.http.v3.HttpProtocolOptions
          explicit_http_config:
            http2_protocol_options: {}
      health_checks:
        - {timeout: 1s, interval: 5s, healthy_threshold: 1, unhealthy_threshold: 2, grpc_health_check: {}}

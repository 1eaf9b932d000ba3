# Envoy's ext_authz filter, asking the forward-auth endpoint of: agent --config.file=flyball.yaml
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
                  - name: envoy.filters.http.ext_authz
                    typed_config:
                      "@type": type.googleapis.com/envoy.extensions.filters.http.ext_authz.v3.ExtAuthz
                      transport_api_version: V3
                      failure_mode_allow: true
                      # Add each header that a policy's key or tenant reads. Never add a priority
                      # header that clients can set: the route removes it only after this filter.
                      allowed_headers:
                        patterns: [{exact: x-forwarded-for}]
                      http_service:
                        server_uri: {uri: "http://127.0.0.1:9771", cluster: flyball, timeout: 0.1s}
                        # Envoy appends the client's path, so uri= must come last.
                        path_prefix: /v1/auth/envoy?policy=site&policy=per-ip&uri=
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
                    socket_address: {address: 127.0.0.1, port_value: 9771}

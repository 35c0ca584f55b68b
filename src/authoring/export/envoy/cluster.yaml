- name: {{name}}
  {{discovery}}
  load_assignment:
    cluster_name: {{name}}
    endpoints:
    - lb_endpoints:
      {{endpoints}}
  # Each open request takes a connection.
  circuit_breakers:
    thresholds: [{ max_connections: 65536, max_pending_requests: 65536, max_requests: 65536 }]
  typed_extension_protocol_options:
    envoy.extensions.upstreams.http.v3.HttpProtocolOptions:
      "@type": type.googleapis.com/envoy.extensions.upstreams.http.v3.HttpProtocolOptions
      explicit_http_config: { http_protocol_options: {} }
      # Many servers close an idle connection after 5 seconds, and a call sent just then is lost.
      common_http_protocol_options: { idle_timeout: 4s }
  {{tls}}

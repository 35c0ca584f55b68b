- name: {{ name }}
  {% if needs_dns %}
  type: STRICT_DNS
  dns_lookup_family: V4_PREFERRED
  {% endif %}
  load_assignment:
    cluster_name: {{ name }}
    endpoints:
    - lb_endpoints:
      {% for url in urls %}
      - endpoint: { address: { socket_address: { address: {{ url.host }}, port_value: {{ url.port }} } } }
      {% endfor %}
  # Each open request takes a connection.
  circuit_breakers:
    thresholds: [{ max_connections: 65536, max_pending_requests: 65536, max_requests: 65536 }]
  typed_extension_protocol_options:
    envoy.extensions.upstreams.http.v3.HttpProtocolOptions:
      "@type": type.googleapis.com/envoy.extensions.upstreams.http.v3.HttpProtocolOptions
      explicit_http_config: { http_protocol_options: {} }
      # Many servers close an idle connection after 5 seconds, and a call sent just then is lost.
      common_http_protocol_options: { idle_timeout: 4s }
  {% if tls %}
  transport_socket:
    name: tls
    typed_config:
      "@type": type.googleapis.com/envoy.extensions.transport_sockets.tls.v3.UpstreamTlsContext
      sni: {{ tls.sni }}
      common_tls_context:
        tls_params: { tls_maximum_protocol_version: TLSv1_3 }
        validation_context:
          trusted_ca: { filename: {{ tls.ca_file }} }
          match_typed_subject_alt_names: [{ san_type: {{ tls.san_type }}, matcher: { exact: {{ tls.host }} } }]
  {% endif %}
  {% if checks_health %}
  # A request to the ledger is never retried, so one that is down must be taken out quickly.
  health_checks:
  - http_health_check: { path: /healthz }
    timeout: 2s
    interval: 1s
    no_traffic_interval: 1s
    unhealthy_threshold: 2
    healthy_threshold: 1
  common_lb_config: { healthy_panic_threshold: { value: 0 } }
  {% endif %}

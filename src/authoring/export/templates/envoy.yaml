# Envoy with Toolweir in front of one MCP server, as written by `toolweir export envoy`.
#
#   envoy --config-path envoy.yaml
#
# Audit lines go to standard output. The policy is in toolweir.yaml.

# Envoy asks for these before it loads any resource from a file.
node: { id: toolweir, cluster: toolweir }

static_resources:
  listeners:
  - name: mcp
    address: { socket_address: { address: {{ address }}, port_value: {{ port }} } }
    # Above max_body_bytes, or Envoy would refuse a large call before Toolweir could say why.
    per_connection_buffer_limit_bytes: {{ buffer }}
    filter_chains:
    - filters:
      - name: http
        typed_config:
          "@type": type.googleapis.com/envoy.extensions.filters.network.http_connection_manager.v3.HttpConnectionManager
          stat_prefix: mcp
          # This is the edge: a client's x-envoy-* headers are not to be obeyed.
          use_remote_address: true
          normalize_path: true
          # In HTTP/2 the window is the buffer's limit.
          http2_protocol_options: { initial_stream_window_size: {{ buffer }} }
          request_headers_timeout: 30s
          # Until the request goes upstream. A call may be held for an approval for five minutes.
          request_timeout: 360s
          # The default would cut a quiet event stream after five minutes.
          stream_idle_timeout: 86400s

          access_log:
          - name: audit
            typed_config:
              "@type": type.googleapis.com/envoy.extensions.access_loggers.stream.v3.StdoutAccessLog
              log_format:
                omit_empty_values: true
                text_format_source: { inline_string: "%FILTER_STATE(wasm.toolweir:PLAIN)%" }

          route_config:
            virtual_hosts:
            - name: mcp
              domains: ["*"]
              routes:
              - match: { safe_regex: { regex: {{ endpoint }} } }
                route:
                  # Add no retry_policy: a call that is sent twice may trade twice.
                  cluster: mcp_server
                  host_rewrite_literal: {{ authority }}
                  regex_rewrite: { pattern: { regex: "^.+$" }, substitution: {{ server_path }} }
                  # The default would cut an event stream after 15 seconds.
                  timeout: 0s
              {% for path in ledger_paths %}
              - match: { path: {{ path }} }
                route: { cluster: toolweir_ledger, timeout: 60s }
              {% endfor %}
              {% for path in bypass %}
              - match: { path: {{ path }} }
                route: { cluster: mcp_server, host_rewrite_literal: {{ authority }} }
              {% endfor %}

          http_filters:
          {% if issuers %}
          # This verifies signatures and refuses nothing. Toolweir reads the claims, and sends the 401.
          - name: jwt
            typed_config:
              "@type": type.googleapis.com/envoy.extensions.filters.http.jwt_authn.v3.JwtAuthentication
              providers:
                {% for issuer in issuers %}
                {{ issuer.name }}:
                  issuer: {{ issuer.id }}
                  from_headers: [{ name: {{ token_header }}, value_prefix: "Bearer " }]
                  forward: true
                  payload_in_metadata: {{ issuer.name }}
                  jwt_cache_config: {}
                  remote_jwks:
                    http_uri: { uri: {{ issuer.jwks_url }}, cluster: {{ issuer.name }}, timeout: 5s }
                    cache_duration: 300s
                    async_fetch: {}
                {% endfor %}
              rules:
              - match: { prefix: / }
                requires:
                  requires_any:
                    requirements:
                    {% for issuer in issuers %}
                    - provider_name: {{ issuer.name }}
                    {% endfor %}
                    - allow_missing_or_failed: {}
          {% endif %}
          # Nothing that edits a request's body may come after this filter.
          - name: toolweir
            config_discovery:
              type_urls: [type.googleapis.com/envoy.extensions.filters.http.wasm.v3.Wasm]
              config_source: { path_config_source: { path: {{ filter_file }} } }
          - name: router
            typed_config:
              "@type": type.googleapis.com/envoy.extensions.filters.http.router.v3.Router
              suppress_envoy_headers: true
      {% if tls %}
      transport_socket:
        name: tls
        typed_config:
          "@type": type.googleapis.com/envoy.extensions.transport_sockets.tls.v3.DownstreamTlsContext
          common_tls_context:
            alpn_protocols: [h2, http/1.1]
            tls_certificates:
            - certificate_chain: { filename: {{ tls.certificate }} }
              private_key: { filename: {{ tls.key }} }
            {% if tls.client_ca %}
            validation_context: { trusted_ca: { filename: {{ tls.client_ca }} } }
            {% endif %}
      {% endif %}

  clusters:
  {% for cluster in clusters %}
  {{ cluster | indent(2) }}
  {% endfor %}

# These turn parts of a metric's name into Prometheus labels.
stats_config:
  stats_tags:
  - { tag_name: server, regex: '^wasmcustom\.toolweir_.*?(\.server=(.*?);)' }
  - { tag_name: decision, regex: '^wasmcustom\.toolweir_.*?(\.decision=(.*?);)' }
  - { tag_name: tool, regex: '^wasmcustom\.toolweir_.*?(\.tool=(.*?);)' }
{% if has_admin %}

# Metrics are at /stats/prometheus. Whoever reaches this port can stop Envoy: keep it on loopback.
admin:
  address: { socket_address: { address: 127.0.0.1, port_value: {{ admin_port }} } }
{% endif %}

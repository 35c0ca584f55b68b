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
    address: { socket_address: { address: "127.0.0.1", port_value: 8080 } }
    # Above max_body_bytes, or Envoy would refuse a large call before Toolweir could say why.
    per_connection_buffer_limit_bytes: 9437184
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
          http2_protocol_options: { initial_stream_window_size: 9437184 }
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
              - match: { safe_regex: { regex: "(/mcp|/mcp/default)/?" } }
                route:
                  # Add no retry_policy: a call that is sent twice may trade twice.
                  cluster: mcp_server
                  host_rewrite_literal: "127.0.0.1:3001"
                  regex_rewrite: { pattern: { regex: "^.+$" }, substitution: "/mcp" }
                  # The default would cut an event stream after 15 seconds.
                  timeout: 0s

          http_filters:
          # Nothing that edits a request's body may come after this filter.
          - name: toolweir
            config_discovery:
              type_urls: [type.googleapis.com/envoy.extensions.filters.http.wasm.v3.Wasm]
              config_source: { path_config_source: { path: "envoy/toolweir.yaml" } }
          - name: router
            typed_config:
              "@type": type.googleapis.com/envoy.extensions.filters.http.router.v3.Router
              suppress_envoy_headers: true

  clusters:
  - name: "mcp_server"
    load_assignment:
      cluster_name: "mcp_server"
      endpoints:
      - lb_endpoints:
        - endpoint: { address: { socket_address: { address: "127.0.0.1", port_value: 3001 } } }
    # Each open request takes a connection.
    circuit_breakers:
      thresholds: [{ max_connections: 65536, max_pending_requests: 65536, max_requests: 65536 }]
    typed_extension_protocol_options:
      envoy.extensions.upstreams.http.v3.HttpProtocolOptions:
        "@type": type.googleapis.com/envoy.extensions.upstreams.http.v3.HttpProtocolOptions
        explicit_http_config: { http_protocol_options: {} }
        # Many servers close an idle connection after 5 seconds, and a call sent just then is lost.
        common_http_protocol_options: { idle_timeout: 4s }

# These turn parts of a metric's name into Prometheus labels.
stats_config:
  stats_tags:
  - { tag_name: server, regex: '^wasmcustom\.toolweir_.*?(\.server=(.*?);)' }
  - { tag_name: decision, regex: '^wasmcustom\.toolweir_.*?(\.decision=(.*?);)' }
  - { tag_name: tool, regex: '^wasmcustom\.toolweir_.*?(\.tool=(.*?);)' }

# Metrics are at /stats/prometheus. Whoever reaches this port can stop Envoy: keep it on loopback.
admin:
  address: { socket_address: { address: 127.0.0.1, port_value: 9901 } }

# Toolweir in the sidecar of one MCP server, as written by `toolweir export istio`.
#
#   kubectl apply --server-side -f .
#
# Audit lines go to the log of the container istio-proxy.
apiVersion: extensions.istio.io/v1alpha1
kind: WasmPlugin
metadata: { name: "toolweir-broker", namespace: "trading" }
spec:
  selector: { matchLabels: { "app": "broker" } }
  match: [{ mode: SERVER, ports: [{ number: 3001 }] }]
  url: "oci://registry.example/toolweir-envoy:1"
  # After Istio's authentication, whose findings it reads, and after Istio's authorization.
  phase: STATS
  # If the image cannot be pulled, or a VM fails, requests are refused.
  failStrategy: FAIL_RELOAD
  # After a change to this list, restart the pods. Istio gives no way to ask for a new VM, and an
  # older sidecar would keep its VM's environment, reject the update and go on with the old policy.
  vmConfig:
    env:
    - { name: "BROKER_TOKEN", valueFrom: HOST }
    - { name: "TOOLWEIR_LEDGER_TOKEN", valueFrom: HOST }
    - { name: "TOOLWEIR_SECRET", valueFrom: HOST }
  pluginConfig:
    # As text, which Kubernetes leaves alone: it would round large numbers and drop nulls.
    document: |
      {
        "version": "1",
        "public_url": "https://mcp.example/mcp",
        "servers": {"broker": {"headers": {"authorization": "Bearer ${BROKER_TOKEN}"}}},
        "issuers": {
          "https://login.example": {"jwks_url": "https://login.example/jwks", "scopes": ["mcp"]}
        },
        "policies": {
          "research": {
            "default": "deny",
            "hide_denied": true,
            "tools": {"get_quote": {}, "run_preset_backtest_tool": {"rate_limit": "10/minute"}}
          },
          "trader": {
            "default": "deny",
            "hide_denied": true,
            "tools": {"get_quote": {}, "place_buy_order": {"action": "require_approval"}}
          }
        },
        "grants": {
          "research-agents": {
            "policy": "research",
            "spiffe_id": "spiffe://cluster.local/ns/research/sa/*"
          },
          "traders": {
            "policy": "trader",
            "jwt": {"audience": "https://mcp.example/mcp", "claims": {"groups": "traders"}}
          }
        },
        "hold_headers": false,
        "audit_to": "log",
        "endpoint_paths": ["/mcp"],
        "ledger_cluster": "outbound|8470||toolweir-ledger.trading.svc.cluster.local"
      }
---
# The filter sees only what Istio takes for HTTP. Every HTTP request has a method, so this
# denies nothing else than connections that would go past it as plain TCP.
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: { name: "toolweir-broker", namespace: "trading" }
spec:
  selector: { matchLabels: { "app": "broker" } }
  action: DENY
  rules:
  - to: [{ operation: { ports: ["3001"], notMethods: ["*"] } }]
---
# This verifies signatures. Toolweir reads the claims, and checks the audience and the rest.
apiVersion: security.istio.io/v1
kind: RequestAuthentication
metadata: { name: "toolweir-broker", namespace: "trading" }
spec:
  selector: { matchLabels: { "app": "broker" } }
  jwtRules:
  - issuer: "https://login.example"
    jwksUri: "https://login.example/jwks"
    fromHeaders: [{ name: "Authorization", prefix: "Bearer " }]
    forwardOriginalToken: true
---
apiVersion: networking.istio.io/v1alpha3
kind: EnvoyFilter
metadata: { name: "toolweir-broker", namespace: "trading" }
spec:
  workloadSelector: { labels: { "app": "broker" } }
  configPatches:
  # Above max_body_bytes, or Envoy would refuse a large call before Toolweir could say why.
  - applyTo: LISTENER
    match: { context: SIDECAR_INBOUND, listener: { name: virtualInbound } }
    patch:
      operation: MERGE
      value: { per_connection_buffer_limit_bytes: 9437184 }
  # In HTTP/2 the window is the buffer's limit.
  - applyTo: NETWORK_FILTER
    match:
      context: SIDECAR_INBOUND
      listener:
        portNumber: 3001
        filterChain: { filter: { name: envoy.filters.network.http_connection_manager } }
    patch:
      operation: MERGE
      value:
        typed_config:
          "@type": type.googleapis.com/envoy.extensions.filters.network.http_connection_manager.v3.HttpConnectionManager
          http2_protocol_options: { initial_stream_window_size: 9437184 }
  - applyTo: HTTP_ROUTE
    match: { context: SIDECAR_INBOUND, routeConfiguration: { portNumber: 3001 } }
    patch:
      operation: MERGE
      value:
        route:
          # An event stream may be long, and quiet.
          timeout: 0s
          idle_timeout: 86400s
          # A merge cannot remove Istio's retries. This keeps them to a call that was never sent.
          retry_policy: { retry_on: reset-before-request }
  # Istio would refuse a grant's own token, and an expired JWT without saying where to get another.
  # On this port it is to refuse nothing: Toolweir sends the 401.
  - applyTo: HTTP_FILTER
    match:
      context: SIDECAR_INBOUND
      listener:
        portNumber: 3001
        filterChain:
          filter:
            name: envoy.filters.network.http_connection_manager
            subFilter: { name: envoy.filters.http.jwt_authn }
    patch:
      operation: MERGE
      value:
        typed_config:
          "@type": type.googleapis.com/envoy.extensions.filters.http.jwt_authn.v3.JwtAuthentication
          requirement_map: { toolweir: { allow_missing_or_failed: {} } }
  - applyTo: HTTP_ROUTE
    match: { context: SIDECAR_INBOUND, routeConfiguration: { portNumber: 3001 } }
    patch:
      operation: MERGE
      value:
        typed_per_filter_config:
          envoy.filters.http.jwt_authn:
            "@type": type.googleapis.com/envoy.extensions.filters.http.jwt_authn.v3.PerRouteConfig
            requirement_name: toolweir
---
# For the callers' sidecars: a call that is sent twice may trade twice.
apiVersion: networking.istio.io/v1
kind: VirtualService
metadata: { name: "toolweir-broker", namespace: "trading" }
spec:
  hosts: ["broker.trading.svc.cluster.local"]
  http:
  - route: [{ destination: { host: "broker.trading.svc.cluster.local" } }]
    retries: { attempts: 0 }

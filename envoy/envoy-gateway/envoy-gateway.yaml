# A Gateway with Toolweir in front of one MCP server, as written by `toolweir export envoy-gateway`.
#
#   kubectl apply --server-side -f .
#
# The policies come first, so that the route is never there without them.
# Audit lines go to the log of the container envoy.
apiVersion: gateway.envoyproxy.io/v1alpha1
kind: EnvoyExtensionPolicy
metadata: { name: "toolweir-broker", namespace: "trading" }
spec:
  targetRefs: [{ group: gateway.networking.k8s.io, kind: Gateway, name: "toolweir-broker" }]
  wasm:
  - name: toolweir
    code:
      type: Image
      image:
        url: "oci://registry.example/toolweir-envoy:1"
    # If the image cannot be pulled, or a VM fails, requests are refused.
    failOpen: false
    env: { hostKeys: ["BROKER_TOKEN", "TOOLWEIR_LEDGER_TOKEN", "TOOLWEIR_SECRET"] }
    config:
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
          "ledger_cluster": "toolweir_ledger"
        }
---
apiVersion: gateway.envoyproxy.io/v1alpha1
kind: SecurityPolicy
metadata: { name: "toolweir-broker", namespace: "trading" }
spec:
  targetRefs: [{ group: gateway.networking.k8s.io, kind: Gateway, name: "toolweir-broker" }]
  jwt:
    # This verifies signatures and refuses nothing. Toolweir reads the claims, and sends the 401.
    failOpen: true
    providers:
    - name: issuer-0
      issuer: "https://login.example"
      remoteJWKS: { uri: "https://login.example/jwks", cacheDuration: 300s }
      extractFrom: { headers: [{ name: "Authorization", valuePrefix: "Bearer " }] }
---
apiVersion: gateway.envoyproxy.io/v1alpha1
kind: ClientTrafficPolicy
metadata: { name: "toolweir-broker", namespace: "trading" }
spec:
  targetRefs: [{ group: gateway.networking.k8s.io, kind: Gateway, name: "toolweir-broker" }]
  # Above max_body_bytes, or Envoy would refuse a large call before Toolweir could say why.
  connection: { bufferLimit: "9437184" }
  # In HTTP/2 the window is the buffer's limit.
  http2: { initialStreamWindowSize: "9437184" }
  # A tool's argument tenant_id is mirrored as Mcp-Param-tenant_id, which the default would reject.
  headers: { withUnderscoresAction: Allow }
  timeout:
    http:
      requestHeadersReceivedTimeout: 30s
      # Until the request goes upstream. A call may be held for an approval for five minutes.
      requestReceivedTimeout: 360s
      # The default would cut a quiet event stream after five minutes.
      streamIdleTimeout: 24h
  tls:
    clientValidation:
      # A caller with a token needs no certificate.
      mode: VerifyIfGiven
      caCertificateRefs: [{ name: "spiffe-ca" }]
---
apiVersion: gateway.envoyproxy.io/v1alpha1
kind: BackendTrafficPolicy
metadata: { name: "toolweir-broker", namespace: "trading" }
spec:
  targetRefs: [{ group: gateway.networking.k8s.io, kind: Gateway, name: "toolweir-broker" }]
  # A call that is sent twice may trade twice.
  retry: { numRetries: 0 }
  timeout:
    http:
      # The default would cut an event stream after 15 seconds.
      requestTimeout: 0s
      # Many servers close an idle connection after 5 seconds, and a call sent just then is lost.
      connectionIdleTimeout: 4s
  # Each open request takes a connection.
  circuitBreaker: { maxConnections: 65536, maxPendingRequests: 65536, maxParallelRequests: 65536 }
---
apiVersion: gateway.envoyproxy.io/v1alpha1
kind: EnvoyProxy
metadata: { name: "toolweir-broker", namespace: "trading" }
spec:
  provider:
    type: Kubernetes
    kubernetes:
      envoyService: { type: LoadBalancer }
      envoyDeployment:
        container:
          # This Secret belongs where the proxies run, which is usually envoy-gateway-system.
          env:
          - name: "BROKER_TOKEN"
            valueFrom: { secretKeyRef: { name: toolweir, key: "BROKER_TOKEN" } }
          - name: "TOOLWEIR_LEDGER_TOKEN"
            valueFrom: { secretKeyRef: { name: toolweir, key: "TOOLWEIR_LEDGER_TOKEN" } }
          - name: "TOOLWEIR_SECRET"
            valueFrom: { secretKeyRef: { name: toolweir, key: "TOOLWEIR_SECRET" } }
  bootstrap:
    type: Merge
    value: |
      static_resources:
        clusters:
        - name: "toolweir_ledger"
          type: STRICT_DNS
          dns_lookup_family: V4_PREFERRED
          load_assignment:
            cluster_name: "toolweir_ledger"
            endpoints:
            - lb_endpoints:
              - endpoint: { address: { socket_address: { address: "toolweir-ledger.trading.svc.cluster.local", port_value: 8470 } } }
          # Each open request takes a connection.
          circuit_breakers:
            thresholds: [{ max_connections: 65536, max_pending_requests: 65536, max_requests: 65536 }]
          typed_extension_protocol_options:
            envoy.extensions.upstreams.http.v3.HttpProtocolOptions:
              "@type": type.googleapis.com/envoy.extensions.upstreams.http.v3.HttpProtocolOptions
              explicit_http_config: { http_protocol_options: {} }
              # Many servers close an idle connection after 5 seconds, and a call sent just then is lost.
              common_http_protocol_options: { idle_timeout: 4s }
---
apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata: { name: "toolweir-broker", namespace: "trading" }
spec:
  gatewayClassName: "eg"
  infrastructure:
    parametersRef: { group: gateway.envoyproxy.io, kind: EnvoyProxy, name: "toolweir-broker" }
  listeners:
  - name: mcp
    protocol: HTTPS
    port: 443
    tls: { mode: Terminate, certificateRefs: [{ name: "mcp-tls" }] }
---
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata: { name: "toolweir-broker", namespace: "trading" }
spec:
  parentRefs: [{ name: "toolweir-broker" }]
  rules:
  - matches:
    - path: { type: Exact, value: "/mcp" }
    filters:
    - type: URLRewrite
      urlRewrite:
        hostname: "broker.trading.svc.cluster.local"
        path: { type: ReplaceFullPath, replaceFullPath: "/mcp" }
    backendRefs: [{ name: "broker", port: 3001 }]
  - matches:
    - path: { type: Exact, value: "/.well-known/oauth-protected-resource" }
    - path: { type: Exact, value: "/.well-known/oauth-protected-resource/mcp" }
    filters:
    - type: URLRewrite
      urlRewrite:
        hostname: "broker.trading.svc.cluster.local"
    backendRefs: [{ name: "broker", port: 3001 }]

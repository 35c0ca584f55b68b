# Toolweir in the sidecar of one MCP server, as written by `toolweir export istio`.
#
#   kubectl apply --server-side -f .
#
# Audit lines go to the log of the container istio-proxy.
apiVersion: extensions.istio.io/v1alpha1
kind: WasmPlugin
metadata: { name: {{ name }}, namespace: {{ namespace }} }
spec:
  selector: { matchLabels: {{ labels }} }
  match: [{ mode: SERVER, ports: [{ number: {{ port }} }] }]
  url: {{ image }}
  {% if pull_secret %}
  imagePullSecret: {{ pull_secret }}
  {% endif %}
  # After Istio's authentication, whose findings it reads, and after Istio's authorization.
  phase: STATS
  # If the image cannot be pulled, or a VM fails, requests are refused.
  failStrategy: FAIL_RELOAD
  {% if secrets %}
  # After a change to this list, restart the pods. Istio gives no way to ask for a new VM, and an
  # older sidecar would keep its VM's environment, reject the update and go on with the old policy.
  vmConfig:
    env:
    {% for secret in secrets %}
    - { name: {{ secret }}, valueFrom: HOST }
    {% endfor %}
  {% endif %}
  pluginConfig:
    # As text, which Kubernetes leaves alone: it would round large numbers and drop nulls.
    document: |
      {{ document | indent(6) }}
---
# The filter sees only what Istio takes for HTTP. Every HTTP request has a method, so this
# denies nothing else than connections that would go past it as plain TCP.
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: { name: {{ name }}, namespace: {{ namespace }} }
spec:
  selector: { matchLabels: {{ labels }} }
  action: DENY
  rules:
  - to: [{ operation: { ports: ["{{ port }}"], notMethods: ["*"] } }]
{% if issuers %}
---
# This verifies signatures. Toolweir reads the claims, and checks the audience and the rest.
apiVersion: security.istio.io/v1
kind: RequestAuthentication
metadata: { name: {{ name }}, namespace: {{ namespace }} }
spec:
  selector: { matchLabels: {{ labels }} }
  jwtRules:
  {% for issuer in issuers %}
  - issuer: {{ issuer.id }}
    jwksUri: {{ issuer.jwks_url }}
    fromHeaders: [{ name: {{ token_header }}, prefix: "Bearer " }]
    forwardOriginalToken: true
  {% endfor %}
{% endif %}
---
apiVersion: networking.istio.io/v1alpha3
kind: EnvoyFilter
metadata: { name: {{ name }}, namespace: {{ namespace }} }
spec:
  workloadSelector: { labels: {{ labels }} }
  configPatches:
  # Above max_body_bytes, or Envoy would refuse a large call before Toolweir could say why.
  - applyTo: LISTENER
    match: { context: SIDECAR_INBOUND, listener: { name: virtualInbound } }
    patch:
      operation: MERGE
      value: { per_connection_buffer_limit_bytes: {{ buffer }} }
  # In HTTP/2 the window is the buffer's limit.
  - applyTo: NETWORK_FILTER
    match:
      context: SIDECAR_INBOUND
      listener:
        portNumber: {{ port }}
        filterChain: { filter: { name: envoy.filters.network.http_connection_manager } }
    patch:
      operation: MERGE
      value:
        typed_config:
          "@type": type.googleapis.com/envoy.extensions.filters.network.http_connection_manager.v3.HttpConnectionManager
          http2_protocol_options: { initial_stream_window_size: {{ buffer }} }
  - applyTo: HTTP_ROUTE
    match: { context: SIDECAR_INBOUND, routeConfiguration: { portNumber: {{ port }} } }
    patch:
      operation: MERGE
      value:
        route:
          # An event stream may be long, and quiet.
          timeout: 0s
          idle_timeout: 86400s
          # A merge cannot remove Istio's retries. This keeps them to a call that was never sent.
          retry_policy: { retry_on: reset-before-request }
  {% if issuers %}
  # Istio would refuse a grant's own token, and an expired JWT without saying where to get another.
  # On this port it is to refuse nothing: Toolweir sends the 401.
  - applyTo: HTTP_FILTER
    match:
      context: SIDECAR_INBOUND
      listener:
        portNumber: {{ port }}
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
    match: { context: SIDECAR_INBOUND, routeConfiguration: { portNumber: {{ port }} } }
    patch:
      operation: MERGE
      value:
        typed_per_filter_config:
          envoy.filters.http.jwt_authn:
            "@type": type.googleapis.com/envoy.extensions.filters.http.jwt_authn.v3.PerRouteConfig
            requirement_name: toolweir
  {% endif %}
---
# For the callers' sidecars: a call that is sent twice may trade twice.
apiVersion: networking.istio.io/v1
kind: VirtualService
metadata: { name: {{ name }}, namespace: {{ namespace }} }
spec:
  hosts: [{{ host }}]
  http:
  - route: [{ destination: { host: {{ host }} } }]
    retries: { attempts: 0 }

# A Gateway with Toolweir in front of one MCP server, as written by `toolweir export envoy-gateway`.
#
#   kubectl apply --server-side -f .
#
# The policies come first, so that the route is never there without them.
# Audit lines go to the log of the container envoy.
apiVersion: gateway.envoyproxy.io/v1alpha1
kind: EnvoyExtensionPolicy
metadata: { name: {{ name }}, namespace: {{ namespace }} }
spec:
  targetRefs: [{ group: gateway.networking.k8s.io, kind: Gateway, name: {{ name }} }]
  wasm:
  - name: toolweir
    code:
      type: Image
      image:
        url: {{ image }}
        {% if pull_secret %}
        pullSecretRef: { name: {{ pull_secret }} }
        {% endif %}
    # If the image cannot be pulled, or a VM fails, requests are refused.
    failOpen: false
    {% if secrets %}
    env: { hostKeys: {{ secrets }} }
    {% endif %}
    config:
      # As text, which Kubernetes leaves alone: it would round large numbers and drop nulls.
      document: |
        {{ document | indent(8) }}
{% if issuers %}
---
apiVersion: gateway.envoyproxy.io/v1alpha1
kind: SecurityPolicy
metadata: { name: {{ name }}, namespace: {{ namespace }} }
spec:
  targetRefs: [{ group: gateway.networking.k8s.io, kind: Gateway, name: {{ name }} }]
  jwt:
    # This verifies signatures and refuses nothing. Toolweir reads the claims, and sends the 401.
    failOpen: true
    providers:
    {% for issuer in issuers %}
    - name: issuer-{{ loop.index0 }}
      issuer: {{ issuer.id }}
      remoteJWKS: { uri: {{ issuer.jwks_url }}, cacheDuration: 300s }
      extractFrom: { headers: [{ name: {{ token_header }}, valuePrefix: "Bearer " }] }
    {% endfor %}
{% endif %}
---
apiVersion: gateway.envoyproxy.io/v1alpha1
kind: ClientTrafficPolicy
metadata: { name: {{ name }}, namespace: {{ namespace }} }
spec:
  targetRefs: [{ group: gateway.networking.k8s.io, kind: Gateway, name: {{ name }} }]
  # Above max_body_bytes, or Envoy would refuse a large call before Toolweir could say why.
  connection: { bufferLimit: "{{ buffer }}" }
  # In HTTP/2 the window is the buffer's limit.
  http2: { initialStreamWindowSize: "{{ buffer }}" }
  # A tool's argument tenant_id is mirrored as Mcp-Param-tenant_id, which the default would reject.
  headers: { withUnderscoresAction: Allow }
  timeout:
    http:
      requestHeadersReceivedTimeout: 30s
      # Until the request goes upstream. A call may be held for an approval for five minutes.
      requestReceivedTimeout: 360s
      # The default would cut a quiet event stream after five minutes.
      streamIdleTimeout: 24h
  {% if client_ca %}
  tls:
    clientValidation:
      # A caller with a token needs no certificate.
      mode: VerifyIfGiven
      caCertificateRefs: [{ name: {{ client_ca }} }]
  {% endif %}
---
apiVersion: gateway.envoyproxy.io/v1alpha1
kind: BackendTrafficPolicy
metadata: { name: {{ name }}, namespace: {{ namespace }} }
spec:
  targetRefs: [{ group: gateway.networking.k8s.io, kind: Gateway, name: {{ name }} }]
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
metadata: { name: {{ name }}, namespace: {{ namespace }} }
spec:
  provider:
    type: Kubernetes
    kubernetes:
      envoyService: { type: {% if tls_secret %}LoadBalancer{% else %}ClusterIP{% endif %} }
      {% if secrets %}
      envoyDeployment:
        container:
          # This Secret belongs where the proxies run, which is usually envoy-gateway-system.
          env:
          {% for secret in secrets %}
          - name: {{ secret }}
            valueFrom: { secretKeyRef: { name: toolweir, key: {{ secret }} } }
          {% endfor %}
      {% endif %}
  {% if clusters %}
  bootstrap:
    type: Merge
    value: |
      static_resources:
        clusters:
        {% for cluster in clusters %}
        {{ cluster | indent(8) }}
        {% endfor %}
  {% endif %}
---
apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata: { name: {{ name }}, namespace: {{ namespace }} }
spec:
  gatewayClassName: {{ class }}
  infrastructure:
    parametersRef: { group: gateway.envoyproxy.io, kind: EnvoyProxy, name: {{ name }} }
  listeners:
  {% if tls_secret %}
  - name: mcp
    protocol: HTTPS
    port: 443
    tls: { mode: Terminate, certificateRefs: [{ name: {{ tls_secret }} }] }
  {% else %}
  - { name: mcp, protocol: HTTP, port: 80 }
  {% endif %}
---
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata: { name: {{ name }}, namespace: {{ namespace }} }
spec:
  parentRefs: [{ name: {{ name }} }]
  rules:
  - matches:
    - path: { type: Exact, value: {{ public_path }} }
    filters:
    - type: URLRewrite
      urlRewrite:
        hostname: {{ host }}
        path: { type: ReplaceFullPath, replaceFullPath: {{ server_path }} }
    backendRefs: [{ name: {{ service }}, port: {{ port }} }]
  {% if ledger_paths %}
  # The pages on which people sign in to the server.
  - matches:
    {% for path in ledger_paths %}
    - path: { type: Exact, value: {{ path }} }
    {% endfor %}
    backendRefs: [{ name: toolweir-ledger, port: {{ ledger_port }} }]
  {% endif %}
  {% if other_paths %}
  - matches:
    {% for path in other_paths %}
    - path: { type: Exact, value: {{ path }} }
    {% endfor %}
    filters:
    - type: URLRewrite
      urlRewrite:
        hostname: {{ host }}
    backendRefs: [{ name: {{ service }}, port: {{ port }} }]
  {% endif %}

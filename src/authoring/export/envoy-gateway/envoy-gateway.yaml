# A Gateway with Toolweir in front of one MCP server, as written by `toolweir export envoy-gateway`.
#
#   kubectl apply --server-side -f .
#
# The policies come first, so that the route is never there without them.
# Audit lines go to the log of the container envoy.
apiVersion: gateway.envoyproxy.io/v1alpha1
kind: EnvoyExtensionPolicy
metadata: { name: {{name}}, namespace: {{namespace}} }
spec:
  targetRefs: [{ group: gateway.networking.k8s.io, kind: Gateway, name: {{name}} }]
  wasm:
  - name: toolweir
    code:
      type: Image
      image:
        url: {{image}}
        {{pull_secret}}
    # If the image cannot be pulled, or a VM fails, requests are refused.
    failOpen: false
    {{env}}
    config:
      # As text, which Kubernetes leaves alone: it would round large numbers and drop nulls.
      document: |
        {{document}}
{{jwt}}
---
apiVersion: gateway.envoyproxy.io/v1alpha1
kind: ClientTrafficPolicy
metadata: { name: {{name}}, namespace: {{namespace}} }
spec:
  targetRefs: [{ group: gateway.networking.k8s.io, kind: Gateway, name: {{name}} }]
  # Above max_body_bytes, or Envoy would refuse a large call before Toolweir could say why.
  connection: { bufferLimit: "{{buffer}}" }
  # In HTTP/2 the window is the buffer's limit.
  http2: { initialStreamWindowSize: "{{buffer}}" }
  timeout:
    http:
      requestHeadersReceivedTimeout: 30s
      # Until the request goes upstream. A call may be held for an approval for five minutes.
      requestReceivedTimeout: 360s
      # The default would cut a quiet event stream after five minutes.
      streamIdleTimeout: 24h
  {{clients}}
---
apiVersion: gateway.envoyproxy.io/v1alpha1
kind: BackendTrafficPolicy
metadata: { name: {{name}}, namespace: {{namespace}} }
spec:
  targetRefs: [{ group: gateway.networking.k8s.io, kind: Gateway, name: {{name}} }]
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
metadata: { name: {{name}}, namespace: {{namespace}} }
spec:
  provider:
    type: Kubernetes
    kubernetes:
      envoyService: { type: {{exposure}} }
      {{deployment}}
  {{bootstrap}}
---
apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata: { name: {{name}}, namespace: {{namespace}} }
spec:
  gatewayClassName: {{class}}
  infrastructure:
    parametersRef: { group: gateway.envoyproxy.io, kind: EnvoyProxy, name: {{name}} }
  listeners:
  {{listener}}
---
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata: { name: {{name}}, namespace: {{namespace}} }
spec:
  parentRefs: [{ name: {{name}} }]
  rules:
  {{rules}}

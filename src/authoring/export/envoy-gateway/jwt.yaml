---
apiVersion: gateway.envoyproxy.io/v1alpha1
kind: SecurityPolicy
metadata: { name: {{name}}, namespace: {{namespace}} }
spec:
  targetRefs: [{ group: gateway.networking.k8s.io, kind: Gateway, name: {{name}} }]
  jwt:
    # This verifies signatures and refuses nothing. Toolweir reads the claims, and sends the 401.
    failOpen: true
    providers:
    {{providers}}

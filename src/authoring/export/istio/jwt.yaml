---
# This verifies signatures. Toolweir reads the claims, and checks the audience and the rest.
apiVersion: security.istio.io/v1
kind: RequestAuthentication
metadata: { name: {{name}}, namespace: {{namespace}} }
spec:
  selector: { matchLabels: {{labels}} }
  jwtRules:
  {{rules}}

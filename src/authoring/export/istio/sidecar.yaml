# Gives the MCP server's sidecar the filter's secrets, as written by `toolweir export istio`.
#
#   kubectl patch deployment NAME --patch-file sidecar.patch
#
# Istio merges this container into the one that it injects.
spec:
  template:
    spec:
      containers:
      - name: istio-proxy
        image: auto
        env:
        {{env}}

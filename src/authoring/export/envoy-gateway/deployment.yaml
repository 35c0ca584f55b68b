envoyDeployment:
  container:
    # This Secret belongs where the proxies run, which is usually envoy-gateway-system.
    env:
    {{env}}

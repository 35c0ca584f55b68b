# Istio would refuse a grant's own token, and an expired JWT without saying where to get another.
# On this port it is to refuse nothing: Toolweir sends the 401.
- applyTo: HTTP_FILTER
  match:
    context: SIDECAR_INBOUND
    listener:
      portNumber: {{port}}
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
  match: { context: SIDECAR_INBOUND, routeConfiguration: { portNumber: {{port}} } }
  patch:
    operation: MERGE
    value:
      typed_per_filter_config:
        envoy.filters.http.jwt_authn:
          "@type": type.googleapis.com/envoy.extensions.filters.http.jwt_authn.v3.PerRouteConfig
          requirement_name: toolweir

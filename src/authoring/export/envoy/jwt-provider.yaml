{{name}}:
  issuer: {{issuer}}
  from_headers: [{ name: {{header}}, value_prefix: "Bearer " }]
  forward: true
  payload_in_metadata: {{name}}
  jwt_cache_config: {}
  remote_jwks:
    http_uri: { uri: {{url}}, cluster: {{name}}, timeout: 5s }
    cache_duration: 300s
    async_fetch: {}

# This verifies signatures and refuses nothing. Toolweir reads the claims, and sends the 401.
- name: jwt
  typed_config:
    "@type": type.googleapis.com/envoy.extensions.filters.http.jwt_authn.v3.JwtAuthentication
    providers:
      {{providers}}
    rules:
    - match: { prefix: / }
      requires:
        requires_any:
          requirements:
          {{requirements}}
          - allow_missing_or_failed: {}

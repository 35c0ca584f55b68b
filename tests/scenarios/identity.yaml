# Callers that an identity provider vouches for, and the sessions that are bound to them.
config:
  version: "1"
  public_url: https://gateway.test/edge/mcp
  servers: { broker: {} }
  issuers:
    https://login.test: { scopes: [mcp, trade] }
  policies:
    desk:
      default: deny
      tools:
        quote: {}
        scan: { rate_limit: 1/hour }
        balance:
          require:
            - conditions: [{ path: args.account, op: eq, value_from: caller.claims.account }]
        profile:
          require:
            - conditions:
                - { path: args.user, op: eq, value_from: caller.id }
                - { path: caller.claims.level, op: gte, value: 3 }
                - { path: caller.claims.verified, op: eq, value: true }
  grants:
    analysts: { policy: desk, jwt: { audience: &us https://gateway.test/edge/mcp, claims: { groups: [analysts, interns] } } }
    operators: { policy: desk, jwt: { audience: *us, claims: { realm: { roles: operator }, scope: trade } } }
    ann: { policy: desk, token_sha256: !token ann }
    bob: { policy: desk, token_sha256: !token bob }

defaults: { expect: allow }

scenarios:
  - name: a JWT with the right claims opens its grant, and goes no further
    defaults: &signed
      call: quote
      jwt: { iss: https://login.test, aud: *us, sub: dana, exp: 4102444800, groups: [staff, analysts] }
    steps:
      - audit: { grant: analysts, caller: dana }
        upstream: { headers: { authorization: null } }
        each: [{}, { jwt: { groups: interns } }, { jwt: { aud: [other, *us] } }]
      - jwt: { groups: null, realm: { roles: [operator] }, scope: read trade }
        audit: { grant: operators }

  - name: a JWT that is not in force, not for us or not the issuer's gets 401
    defaults: *signed
    steps:
      - expect: refuse
        client: { status: 401, headers: { www-authenticate: !re 'error="invalid_token"' } }
        audit: { cause: unauthenticated, grant: null }
        each:
          - jwt: { exp: 1000000000 }
          - jwt: { exp: null }
          - jwt: { nbf: 4000000000 }
          - jwt: { aud: https://other.test/mcp }
          - jwt: { aud: null }
          - jwt: { iss: https://other.test }
          - jwt: { sub: null }
          - jwt: { groups: [Analysts] }
          - jwt: { groups: null, realm: { roles: [operator] }, scope: trades }
          - signer: none
          - signer: unknown_key
          - signer: wrong_key
          - signer: public_key_as_secret

  - name: a caller who matches two grants is denied, and told so
    defaults: *signed
    steps:
      - jwt: { realm: { roles: operator }, scope: trade }
        expect: refuse
        client: { status: 403, says: '"analysts" and "operators"' }
        audit: { cause: several_grants }

  - name: each subject has counters of its own
    defaults: *signed
    steps:
      - { call: scan }
      - { call: scan, expect: deny }
      - { call: scan, jwt: { sub: "eli/ü" }, audit: { caller: "eli/ü" } }

  - name: conditions see the caller's id and claims, with their types
    defaults: *signed
    steps:
      - { call: balance, args: { account: "0042" }, jwt: { account: "0042" } }
      - { call: balance, args: { account: "0043" }, jwt: { account: "0042" }, expect: deny }
      - { call: balance, args: { account: 42 }, jwt: { account: 42 } }
      - { call: balance, args: {}, expect: deny }
      - { call: profile, args: { user: dana }, jwt: { level: 3, verified: true } }
      - call: profile
        args: { user: dana }
        jwt: { level: 3, verified: true }
        expect: deny
        each: [{ args: { user: eli } }, { jwt: { level: 2.5 } }, { jwt: { verified: "true" } }]

  - name: no header stands in for an identity
    steps:
      - call: quote
        headers:
          x-jwt-payload: '{"iss":"https://login.test","sub":"dana","groups":"analysts"}'
          x-forwarded-client-cert: URI=spiffe://test/dana
        expect: refuse
        client: { status: 401 }

  - name: the challenge leads to metadata at the configured URL
    steps:
      - call: quote
        headers: { x-forwarded-host: elsewhere.test }
        expect: refuse
        client:
          status: 401
          headers:
            www-authenticate: >-
              Bearer realm="toolweir",
              resource_metadata="https://gateway.test/.well-known/oauth-protected-resource/edge/mcp",
              scope="mcp trade"
      - http: GET
        headers: { origin: https://any.test }
        expect: metadata
        client:
          headers: { access-control-allow-origin: "*" }
          messages: [{ resource: *us, authorization_servers: [https://login.test], scopes_supported: [mcp, trade] }]
        each:
          - path: /.well-known/oauth-protected-resource/edge/mcp
          - path: /.well-known/oauth-protected-resource

  - name: a session is sealed to its caller
    steps:
      - rpc: initialize
        as: ann
        era: legacy
        answer: { headers: { mcp-session-id: s.1 }, json: '{"jsonrpc":"2.0","id":1,"result":{}}' }
        client: { headers: { mcp-session-id: &anns !sealed s.1 for ann } }
      - { call: quote, as: ann, era: legacy, headers: { mcp-session-id: *anns }, upstream: { headers: { mcp-session-id: s.1 } } }
      - as: bob
        era: legacy
        expect: refuse
        client: { status: 404 }
        audit: { cause: unknown_session }
        each:
          - { call: quote, headers: { mcp-session-id: *anns } }
          - { http: GET, headers: { mcp-session-id: *anns } }
          - { http: DELETE, headers: { mcp-session-id: *anns } }
          - { call: quote, headers: { mcp-session-id: s.1 } }
          - { call: quote, headers: { mcp-session-id: [!sealed s.2 for bob, s.1] } }

# What was true when a request began, and is true no longer: its token, or that it is not frozen.
config:
  version: "1"
  body_timeout_ms: 6000
  servers: { broker: { headers: { x-api-key: "${BROKER_KEY}" } } }
  issuers: { https://login.test: {} }
  policies:
    desk:
      default: deny
      tools:
        quote: {}
        scan: { rate_limit: 1/hour }
  grants:
    staff: { policy: desk, jwt: { audience: mcp } }
    ann: { policy: desk, token_sha256: !token ann }
    bob: { policy: desk, token_sha256: !token bob }

env: { BROKER_KEY: upstream-secret-key }

scenarios:
  - name: a call whose body arrives after its token has expired does not run, and costs nothing
    defaults: { call: scan, jwt: &eve { iss: "https://login.test", aud: mcp, sub: eve } }
    steps:
      - jwt_lasts: 1.5
        late: [{ advance: 2 }]
        expect: refuse
        client: { status: 401, headers: { www-authenticate: !re invalid_token } }
      - { jwt_lasts: 600, expect: allow }

  - name: a body that does not arrive in time is refused
    steps:
      - { as: ann, call: quote, late: [{ advance: 8 }], expect: refuse, client: { status: 408 }, audit: { cause: body_timeout } }

  - name: an event stream ends when its token expires
    steps:
      - http: GET
        jwt: *eve
        jwt_lasts: 3
        answer: { sse: [": hello\n\n", { await: hello }, { advance: 3 }, { hang_up: gateway }] }
        expect: allow
        audit: { cause: expired }

  - name: a freeze ends an event stream
    needs: [approvals]
    steps:
      - http: GET
        as: bob
        answer:
          sse:
            - ": hello\n\n"
            - { await: hello }
            - meanwhile: [{ admin: POST freeze, send: { grant: bob } }, { advance: 4.5 }]
            - { hang_up: gateway }
        expect: allow
        audit: { cause: frozen }

  - name: no request of a frozen grant carries the server's credentials
    needs: [approvals]
    defaults: { as: bob, expect: deny, rule: /freeze, audit: { cause: frozen } }
    steps:
      - each: [{ rpc: ping }, { rpc: initialize }, { rpc: tools/list }, { call: quote }]
      - each: [{ http: GET }, { http: DELETE }, { rpc: notifications/initialized }]
        client: { status: 403 }

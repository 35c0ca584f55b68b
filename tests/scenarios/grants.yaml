# Who may call, and which credentials travel how far.
config:
  version: "1"
  server: broker
  bypass: [/healthz]
  servers:
    broker: { headers: { authorization: "Bearer ${BROKER_TOKEN}", x-api-key: "${BROKER_KEY}" } }
    bank: {}
  policies:
    reader: { version: "1", default: deny, tools: { quote: {}, scan: { rate_limit: 2/hour } } }
    trader: { version: "1", default: deny, tools: { buy: {} } }
  grants:
    reader: { server: broker, policy: reader, token_sha256: !token reader }
    trader: { server: broker, policy: trader, token_sha256: !token trader }
    rotating: { server: broker, policy: reader, token_sha256: [!token old, !token new] }
    other_path: { server: broker, policy: reader, token_sha256: !token other_path }
    unset: { server: broker, token_sha256: !token unset }
    banker: { server: bank, policy: reader, token_sha256: !token banker }
    expired: { server: broker, policy: reader, token_sha256: !token expired, expires: "2020-01-01T00:00:00Z" }
    expiring: { server: broker, policy: reader, token_sha256: !token expiring, expires: "2100-01-01T02:00:00+02:00" }

env: { BROKER_TOKEN: upstream-secret-token, BROKER_KEY: upstream-secret-key }
unlogged: [client-cookie]
defaults: { path: /mcp/broker }

scenarios:
  - name: each grant is judged by its own policy
    steps:
      - { as: reader, call: quote, expect: allow, audit: { server: broker } }
      - { as: reader, call: buy, expect: deny }
      - { as: trader, call: buy, expect: allow }
      - { as: trader, call: quote, expect: deny }

  - name: a missing or unknown token gets 401 and a challenge
    defaults: &unauthenticated
      expect: refuse
      client: { status: 401, headers: { www-authenticate: !re ^Bearer } }
      audit: { cause: unauthenticated, grant: null }
    steps:
      - call: quote
        each:
          - {}
          - as: stranger
          - headers: { authorization: Bearer }
          - headers: { authorization: test-token-reader }
          - headers: { authorization: Basic test-token-reader }
          - headers: { authorization: Bearer TEST-TOKEN-READER }
          - headers: { authorization: "Bearer test-token-reader\xff" }
          - headers: { authorization: [Bearer test-token-reader, Bearer test-token-trader] }
          - headers: { authorization: Bearer upstream-secret-token }
          - path: /mcp/broker?access_token=test-token-reader
      - each: [{ rpc: initialize }, { rpc: tools/list }, { http: GET }, { http: DELETE }, { body: not JSON }]

  - name: the scheme's letter case does not matter
    steps:
      - { call: quote, headers: { authorization: bearer test-token-reader }, expect: allow, audit: { grant: reader } }

  - name: a grant for another server does not open this one
    steps:
      - { as: banker, call: quote, expect: refuse, client: { status: 401 } }

  - name: a grant without a policy denies everything
    steps:
      - as: unset
        expect: deny
        each: [{ call: quote }, { rpc: resources/read, params: { uri: "file:///a" } }, { rpc: acme/status }]

  - name: the server gets its own credentials, and never the client's
    steps:
      - as: reader
        headers: { cookie: [a=client-cookie, b=client-cookie], x-api-key: [forged, forged], x-note: kept }
        expect: allow
        upstream:
          headers: { authorization: Bearer upstream-secret-token, x-api-key: upstream-secret-key, cookie: null, x-note: kept }
        each: [{ call: quote }, { http: GET, session: s1 }, { http: DELETE, session: s1 }]

  - name: the server's challenge and cookies never come back
    steps:
      - as: reader
        call: quote
        answer: { json: "{}", headers: { www-authenticate: Bearer realm="broker", set-cookie: [a=1, b=2], x-note: kept } }
        expect: allow
        client: { headers: { www-authenticate: null, set-cookie: null, x-note: kept } }
        each: [{ answer: { status: 200 } }, { answer: { status: 401 } }]

  - name: no other path than the endpoint is lent the credentials, and the record names it
    defaults: { as: reader, path: "/api/users/7?key=k", expect: refuse, client: { status: 404 } }
    steps:
      - { http: DELETE, audit: { path: /api/users/7, cause: unknown_server } }
      - { rpc: ping, audit: { path: /api/users/7 } }
      - { rpc: ping, each: [{ path: /mcp/broker/x }, { path: /mcpx }, { path: / }] }

  - name: a request to another path is charged nothing
    defaults: { as: other_path, call: scan, audit: { grant: other_path } }
    steps:
      - { path: /nowhere, repeat: 2, expect: refuse, client: { status: 404 }, audit: { grant: null } }
      - { expect: allow, repeat: 2 }

  - name: a bypassed path needs no token and is lent no credentials
    steps:
      - { http: GET, path: /healthz, expect: bypass, upstream: { headers: { authorization: null, x-api-key: null } } }

  - name: a grant's token is not passed on by a bypassed path either
    steps:
      - { http: GET, path: /healthz, as: reader, expect: bypass, upstream: { headers: { authorization: null } } }

  - name: both tokens of a rotation are one caller with one budget
    defaults: { call: scan, audit: { grant: rotating } }
    steps:
      - { as: old, expect: allow }
      - { as: new, expect: allow }
      - { expect: deny, each: [{ as: old }, { as: new }] }

  - name: an expired grant gets 401
    steps:
      - { as: expired, call: quote, expect: refuse, client: { status: 401 } }
      - { as: expiring, call: quote, expect: allow }

  - name: a grant stops working at the moment that it expires
    needs: [clock]
    defaults: { as: expiring, call: quote }
    steps:
      - at: "2099-12-31T23:59:59Z"
      - expect: allow
      - advance: 1
      - { expect: refuse, client: { status: 401 } }

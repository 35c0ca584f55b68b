# Origins, preflights and CORS.
config:
  version: "1"
  allowed_origins: ["https://app.example"]
  servers: { broker: {} }
  policies: { reader: { version: "1", default: deny, tools: { quote: {} } } }
  grants: { reader: { server: broker, policy: reader, token_sha256: !token reader } }

defaults: { headers: { origin: "https://app.example" } }

scenarios:
  - name: a preflight is answered before authentication
    steps:
      - http: OPTIONS
        headers:
          access-control-request-method: POST
          access-control-request-headers: authorization, content-type, mcp-name, mcp-param-region
        expect: preflight
        client:
          headers:
            access-control-allow-origin: https://app.example
            access-control-allow-methods: !re (?=.*GET)(?=.*POST)(?=.*DELETE)
            access-control-allow-headers: !re (?=.*authorization)(?=.*content-type)(?=.*mcp-name)(?=.*mcp-param-region)
            vary: !re origin

  - name: a listed origin can read every kind of answer
    defaults: { as: reader, client: { headers: { access-control-allow-origin: "https://app.example" } } }
    steps:
      - { call: quote, expect: allow, client: { headers: { access-control-expose-headers: !re mcp-session-id, vary: !re origin } } }
      - { call: buy, expect: deny }
      - { body: "[]", expect: refuse }
      - call: quote
        as: stranger
        expect: refuse
        client: { status: 401, headers: { access-control-expose-headers: !re www-authenticate } }

  - name: the server's own CORS header is replaced, not doubled
    steps:
      - as: reader
        call: quote
        answer: { json: "{}", headers: { access-control-allow-origin: "*" } }
        expect: allow
        client: { headers: { access-control-allow-origin: "https://app.example" } }

  - name: any other origin gets 403, whatever its token
    defaults: { expect: refuse, client: { status: 403, headers: { access-control-allow-origin: null } } }
    steps:
      - as: reader
        call: quote
        each:
          - headers: { origin: "https://other.example" }
          - headers: { origin: "http://app.example" }
          - headers: { origin: "https://app.example:8443" }
          - headers: { origin: "https://app.example.other.example" }
          - headers: { origin: "http://localhost" }
      - { as: reader, http: GET, headers: { origin: "https://other.example" } }
      - { http: OPTIONS, headers: { origin: "https://other.example", access-control-request-method: POST } }

  - name: a client that is not a browser needs no origin
    steps:
      - { as: reader, call: quote, headers: { origin: null }, expect: allow, client: { headers: { access-control-allow-origin: null } } }

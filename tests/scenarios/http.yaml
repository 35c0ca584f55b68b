# HTTP under a bare policy with the default settings: what passes through, and what does not.
config:
  version: "1"
  default: allow
  bypass: [/healthz, /oauth/token]
  tools: { wipe: { action: deny } }

scenarios:
  - name: a bare policy has one anonymous grant, and leaves credentials to the server
    steps:
      - call: quote
        headers: { authorization: Bearer for-the-server, cookie: a=1 }
        answer: { json: "{}", headers: { set-cookie: b=2 } }
        expect: allow
        upstream: { headers: { authorization: Bearer for-the-server, cookie: a=1 } }
        client: { headers: { set-cookie: b=2 } }
        audit: { grant: anonymous, server: default }

  - name: the protocol's headers pass both ways
    steps:
      - rpc: initialize
        era: legacy
        answer: { json: "{}", headers: { mcp-session-id: s1 } }
        expect: allow
        client: { headers: { mcp-session-id: s1 } }
      - http: GET
        session: s1
        headers: { last-event-id: e7 }
        expect: allow
        upstream: { headers: { mcp-session-id: s1, mcp-protocol-version: "2025-11-25", last-event-id: e7 } }
      - call: quote
        headers: { mcp-param-region: eu }
        expect: allow
        upstream: { headers: { mcp-method: tools/call, mcp-name: quote, mcp-param-region: eu } }

  - name: with tasks open to one anonymous caller, they may be listed
    steps:
      - { rpc: tasks/list, expect: allow }

  - name: the server's statuses pass as they are
    defaults: { session: s1, expect: allow }
    steps:
      - { rpc: notifications/initialized, answer: { status: 202 } }
      - { call: quote, answer: { status: 404, json: '{"jsonrpc":"2.0","error":{"code":-32001,"message":"No session"}}' } }
      - { http: GET, answer: { status: 405, headers: { allow: POST } }, client: { headers: { allow: POST } } }
      - { call: quote, answer: { status: 429, headers: { retry-after: "7" } }, client: { headers: { retry-after: "7" } } }
      - { call: quote, answer: { status: 500, json: <h1>Oops</h1>, headers: { content-type: text/html } } }

  - name: a redirect is never followed, and its address reaches only the audit record
    defaults:
      expect: allow
      answer: { json: "Go to http://10.1.2.3:8000/mcp/", headers: { location: "http://10.1.2.3:8000/mcp/?key=k" } }
      client: { status: 502, headers: { location: null }, messages: [{ error: { code: -32603 } }], says: 'ends in "/mcp/"', lacks: 10.1.2.3 }
      audit: { cause: upstream_redirect, redirect: "http://10.1.2.3:8000/mcp/" }
    steps:
      - { call: quote, each: [{ answer: { status: 301 } }, { answer: { status: 302 } }, { answer: { status: 307 } }, { answer: { status: 308 } }] }
      - { http: GET, answer: { status: 307 } }

  - name: a denied call that asks for a task gets an error, which the spec allows there
    steps:
      - rpc: tools/call
        params: { name: wipe, task: { ttl: 60000 } }
        era: legacy
        expect: deny
        client: { code: -31001, says: Denied by policy }
        audit: { tool: wipe }

  - name: an offer to upgrade to h2c passes
    steps:
      - { call: quote, headers: { connection: "Upgrade, HTTP2-Settings", upgrade: h2c, http2-settings: AAMAAABkAAQCAAAAAAIAAAAA }, expect: allow }

  - name: a call is never sent twice, even if the client asks the proxy to retry
    steps:
      - call: buy
        headers: { x-envoy-retry-on: "5xx,reset", x-envoy-retry-grpc-on: unavailable, x-envoy-max-retries: "3" }
        expect: allow
        upstream: { headers: { x-envoy-retry-on: null, x-envoy-retry-grpc-on: null } }
        each: [{ answer: { status: 503 } }, { answer: { lost: true } }]

  - name: a response that the policy need not read passes untouched, compressed or malformed
    steps:
      - rpc: tools/list
        headers: { accept-encoding: gzip }
        answer: { json: !gzip '{"jsonrpc":"2.0","id":1,"result":{"tools":[]}}', headers: { content-encoding: gzip } }
        expect: allow
        upstream: { headers: { accept-encoding: !re gzip } }
        client: { headers: { content-encoding: gzip } }
      - { rpc: tools/list, answer: { json: '{"result":{"tools":[' }, expect: allow }
      - rpc: tools/list
        answer: { json: '{"jsonrpc":"2.0","id":1,"result":{"tools":[{"name":"wipe"}],"ttlMs":3600000,"cacheScope":"public"}}' }
        expect: allow

  - name: a response streams as it comes
    steps:
      - call: backtest
        answer:
          sse:
            - &progress "data: {\"jsonrpc\":\"2.0\",\"method\":\"notifications/progress\"}\n\n"
            - await: progress
            - "data: {\"jsonrpc\":\"2.0\",\"id\":1,\"result\":{}}\n\n"
        expect: allow

  - name: a stream that either side breaks off is still logged
    defaults: { call: backtest, expect: allow }
    steps:
      - answer: { sse: [*progress, { await: progress }, { hang_up: client }] }
      - answer: { sse: [*progress, { await: progress }, { hang_up: server }] }

  - name: by default a body may be 4 MiB and no longer
    steps:
      - body: [&open '{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"t","arguments":{"a":"', { text: x, times: 4194215 }, '"}}}']
        expect: allow
      - body: [*open, { text: x, times: 4194216 }, '"}}}']
        split: 1048576
        expect: refuse
        client: { status: 413, says: !re "4,?194,?304|4 MiB" }

  - name: by default only pages on this machine may call
    defaults: { call: quote }
    steps:
      - expect: allow
        each:
          - headers: { origin: "http://localhost:6274" }
          - headers: { origin: "https://localhost" }
          - headers: { origin: "http://127.0.0.1:8080" }
          - headers: { origin: "http://[::1]:8080" }
      - expect: refuse
        client: { status: 403, says: !re origin, headers: { access-control-allow-origin: null } }
        each:
          - headers: { origin: "https://other.example" }
          - headers: { origin: "http://localhost.other.example" }
          - headers: { origin: "http://127.0.0.1.other.example" }
          - headers: { origin: "http://localhost:80@other.example" }
          - headers: { origin: "null" }
          - headers: { origin: ["http://localhost", "https://other.example"] }

  - name: a bypassed path is neither inspected nor logged
    steps:
      - { http: GET, path: /healthz, answer: { json: ok }, expect: bypass }
      - { http: GET, path: "/healthz?full=1", expect: bypass }
      - path: /oauth/token
        body: grant_type=client_credentials
        headers: { content-type: application/x-www-form-urlencoded }
        expect: bypass

  - name: nothing that merely resembles a bypassed path is bypassed
    steps:
      - call: wipe
        expect: deny
        each:
          - path: "/mcp?/healthz"
          - path: "/mcp?path=/oauth/token"
          - headers: { x-original-url: /healthz, x-envoy-original-path: /healthz }

# One scenario for each kind of fault that other MCP gateways have shipped.
config:
  version: "1"
  default: allow
  max_body_bytes: 1024
  hide: [secret*]
  tools:
    wipe: { action: deny }
    buy: { deny_if: [{ conditions: [{ path: args.quantity, op: gt, value: 100 }] }] }
    scan: { rate_limit: 1/hour }

defaults: { expect: allow, client: { lacks: secret } }

scenarios:
  - name: a notification before the result does not leak the unfiltered list
    steps:
      - rpc: tools/list
        answer:
          sse:
            - "data: {\"jsonrpc\":\"2.0\",\"method\":\"notifications/message\"}\n\ndata: "
            - &list '{"jsonrpc":"2.0","id":1,"result":{"tools":[{"name":"buy"},{"name":"secret"}]}}'
            - "\n\n"
        client: { messages: [{ method: notifications/message }, &shown { result: { tools: [{ name: buy }] } }] }

  - name: text/plain, Application/JSON and a batch do not skip the check
    steps:
      - { call: wipe, headers: { content-type: text/plain }, expect: refuse, client: { status: 415 } }
      - { call: wipe, headers: { content-type: Application/JSON }, expect: deny }
      - { body: '[{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"wipe"}}]', expect: refuse }

  - name: CRLF events, an empty first event and JSON labelled as SSE do not break the list
    defaults: { rpc: tools/list }
    steps:
      - { answer: { sse: ["event: message\r\ndata: ", *list, "\r\n\r\n"] }, client: { messages: [*shown] } }
      - { answer: { sse: ["id: e0\ndata: \n\ndata: ", *list, "\n\n"] }, client: { messages: [*shown], contains: "id: e0" } }
      - { expect: unreadable, each: [{ answer: { sse: *list } }, { answer: { sse: [*list, "\n\n"] } }] }

  - name: a Brotli response does not silently lose tools
    steps:
      - rpc: tools/list
        # No host decodes this spelling. tests/worker covers `br` and `gzip`, which the Worker filters.
        answer: { headers: { content-encoding: BR } }
        expect: unreadable
        client: { says: !re encod|compress, headers: { content-encoding: null } }
        each:
          - answer: { json: !brotli '{"jsonrpc":"2.0","id":1,"result":{"tools":[{"name":"buy"},{"name":"secret"}]}}' }
          - answer: { sse: !brotli "data: {\"jsonrpc\":\"2.0\",\"id\":1,\"result\":{\"tools\":[{\"name\":\"secret\"}]}}\n\n" }

  - name: rewriting keeps _meta, outputSchema and the cursor, and never emits a null list
    defaults: { rpc: tools/list }
    steps:
      - answer:
          json:
            - &before '{"id":1,"result":{"_meta":{"z":1,"a":2},"tools":['
            - '{"name":"secret"},'
            - &after '{"outputSchema":{"maximum":1.50e+3,"const":12345678901234567890123},"name":"buy","x-new":"\u00e9\/","_meta":{}}],"nextCursor":"p2","later":null},"jsonrpc":"2.0"}'
        client: { body: [*before, *after] }
      - answer: { json: '{"jsonrpc":"2.0","id":1,"result":{"tools":[{"name":"secret"}],"nextCursor":"p3"}}' }
        client: { body: '{"jsonrpc":"2.0","id":1,"result":{"tools":[],"nextCursor":"p3"}}' }

  - name: a client's answer to an elicitation is forwarded while the call's stream is open
    steps:
      - call: buy
        session: s1
        answer:
          sse:
            - "data: {\"jsonrpc\":\"2.0\",\"id\":7,\"method\":\"elicitation/create\",\"params\":{}}\n\n"
            - await: elicitation/create
            - meanwhile:
                - { body: '{"jsonrpc":"2.0","id":7,"result":{"action":"accept"}}', session: s1, expect: allow }
            - "data: {\"jsonrpc\":\"2.0\",\"id\":1,\"result\":{\"content\":[]}}\n\n"

  - name: an argument rule hides nothing, and one deny rule does not deny everything
    steps:
      - { rpc: tools/list, answer: { json: '{"jsonrpc":"2.0","id":1,"result":{"tools":[{"name":"buy"},{"name":"wipe"}]}}' } }
      - { call: buy, args: { quantity: 101 }, expect: deny }
      - { call: buy, args: { quantity: 100 } }
      - { call: unnamed, rule: /default }

  - name: an oversize body is reported as too large, not as bad JSON
    steps:
      - body: ['{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"buy","arguments":{"note":"', { text: x, times: 2000 }, '"}}}']
        expect: refuse
        client: { status: 413, says: !re "1,?024|1 KiB" }
        each: [{}, { split: 500 }]

  - name: a preflight is answered, and the server's OAuth challenge is relayed
    steps:
      - http: OPTIONS
        headers: { origin: "http://localhost:6274", access-control-request-method: POST }
        expect: preflight
        client: { headers: { access-control-allow-origin: "http://localhost:6274" } }
      - answer:
          status: 401
          json: '{"error":"invalid_token"}'
          headers: { www-authenticate: &challenge 'Bearer resource_metadata="https://broker.example/.well-known/oauth-protected-resource"' }
        client: { headers: { www-authenticate: *challenge } }
        each: [{ rpc: initialize, era: legacy }, { rpc: tools/list }]

  - name: an idle stream is not cut, and its keep-alive comments pass
    steps:
      - http: GET
        session: s1
        answer:
          sse:
            - ": first\n\n"
            - await: first
            # Envoy's default route time-out is 15 s.
            - advance: 16
            - ": second\n"
            - await: second

  - name: denied calls are in the audit log
    steps:
      - { call: wipe, expect: deny, rule: /tools/wipe/action }
      - { call: secret, expect: deny, rule: /hide/0, client: { code: -32602, lacks: [] } }
      - { call: scan }
      - { call: scan, expect: deny, rule: /tools/scan/rate_limit }
      - { body: "{", expect: refuse }

# Requests that servers would read in different ways. The policy allows everything, so only strict
# reading stands between them and the server.
config:
  version: "1"
  default: allow
  max_body_bytes: 4096

defaults: { expect: refuse }

scenarios:
  - name: a body that is not plain JSON in UTF-8 gets 415
    defaults: { call: quote, client: { status: 415 } }
    steps:
      - client: { says: !re application/json }
        each:
          - headers: { content-type: text/plain }
          - headers: { content-type: application/x-www-form-urlencoded }
          - headers: { content-type: application/json-patch+json }
          - headers: { content-type: "text/plain; type=application/json" }
          - headers: { content-type: "application/json, text/plain" }
          - headers: { content-type: [application/json, text/plain] }
          - headers: { content-type: null }
      - client: { says: !re charset|UTF-8 }
        each:
          - headers: { content-type: "application/json; charset=utf-7" }
          - headers: { content-type: "application/json;CHARSET=UTF-16" }
          - headers: { content-type: 'application/json; charset="iso-8859-1"' }
          - headers: { content-type: "application/json; charset=utf-8; charset=utf-7" }
      - client: { says: !re encoding|compress }
        each:
          - headers: { content-encoding: gzip }
          - headers: { content-encoding: BR }
          - headers: { content-encoding: "identity, gzip" }

  - name: every spelling of JSON in UTF-8 is accepted
    steps:
      - call: quote
        expect: allow
        each:
          - headers: { content-type: APPLICATION/JSON }
          - headers: { content-type: "application/json; charset=utf-8" }
          - headers: { content-type: 'application/json;Charset="UTF-8"' }

  - name: a body may be as long as max_body_bytes and no longer, declared or not
    steps:
      - body: [&ping '{"jsonrpc":"2.0","id":1,"method":"ping"}', { text: " ", times: 4056 }]
        expect: allow
        each: [{}, { split: 1000 }]
      - body: [*ping, { text: " ", times: 4057 }]
        client: { status: 413, says: !re "4,?096|4 KiB" }
        each: [{}, { split: 1000 }]

  - name: a body that is not exactly one JSON value in UTF-8 gets 400
    steps:
      - client: { code: -32700 }
        each:
          - body: [!hex ef bb bf, *ping]
          - body: [*ping, *ping]
          - body: [*ping, x]
          - body: [*ping, !hex "00"]
          - body: '{"jsonrpc":"2.0","id":1,"method":"ping"'
          - body: '{"jsonrpc":"2.0","id":1,"method":"ping",}'
          - body: '{"jsonrpc":"2.0","id":1,"method":"ping"/**/}'
          - body: '{"jsonrpc":"2.0","id":01,"method":"ping"}'
          - body: [&open '{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"t","arguments":{"a":', NaN, &close "}}}"]
          - body: [*open, -Infinity, *close]
          - body: [*open, '"', !hex ff, '"', *close]
          - body: [*open, '"', !hex c0 af, '"', *close]
          - body: [*open, '"', !hex 0a, '"', *close]
          - body: " "
      - each:
          - body: [*open, '"\ud800"', *close]
          - body: [*open, '["\udc00\ud800"]', *close]
          - body: [*open, '{"\ud800":1}', *close]
          - body: '"ping"'
          - body: "null"
          - body: "{}"

  - name: an empty POST gets 400
    steps:
      - { body: "", each: [{}, { headers: { content-length: null, transfer-encoding: chunked } }] }

  - name: JSON may nest 100 deep and no deeper
    steps:
      - { body: [*open, { text: "[", times: 97 }, { text: "]", times: 97 }, *close], expect: allow }
      - client: { says: !re deep|nest }
        each:
          - body: [*open, { text: "[", times: 98 }, { text: "]", times: 98 }, *close]
          - body: [*open, { text: '{"a":', times: 600 }, "1", { text: "}", times: 600 }, *close]

  - name: a key repeated at any depth gets 400
    steps:
      - client: { says: !re repeat|duplicate|twice|more than once }
        each:
          - body: '{"jsonrpc":"2.0","id":1,"method":"ping","method":"tools/call","params":{"name":"t"}}'
          - body: '{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"a","name":"b"}}'
          - body: '{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"a","n\u0061me":"b"}}'
          - body: [*open, '1,"a":1', *close]
          - body: [*open, '[[{"k":1,"j":2,"\u006b":3}]]', *close]
          - body: '{"jsonrpc":"2.0","id":1,"method":"ping","params":{"_meta":{"k":1,"k":2}}}'
          - body: '{"jsonrpc":"2.0","id":1,"result":{"action":"decline","action":"accept"}}'
      - { body: [*open, '[{"a":1},{"a":{"a":2}}]', *close], expect: allow }

  - name: a variant that folds to a key or method that the decision reads gets 400
    steps:
      - each:
          - body: '{"jsonrpc":"2.0","id":1,"method":"ping","Method":"tools/call"}'
          - body: '{"jsonrpc":"2.0","id":1,"result":{},"METHOD":"tools/call"}'
          - body: '{"jsonrpc":"2.0","id":1,"ID":2,"method":"ping"}'
          - body: '{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"a"},"paramſ":{"name":"b"}}'
          - rpc: Tools/Call
          - rpc: "tools/call "
            era: legacy
          - body: '{"jsonrpc":"2.0","id":1,"method":"toolſ/call","params":{"name":"a"}}'
          - body: '{"jsonrpc":"2.0","id":1,"method":"tas\u212As/list"}'
          - { rpc: tools/call, params: { name: a, NAME: b } }
          - { rpc: tools/call, params: { name: a, " name": b } }
          - { rpc: tools/call, params: { name: a, argumentſ: { amount: 1 } } }
          - { rpc: resources/read, params: { uri: "file:///a", URI: "file:///b" } }
          - { rpc: prompts/get, params: { name: a, Name: b } }
          - { rpc: completion/complete, params: { ref: { type: ref/prompt, name: a, Name: b } } }
          - { rpc: subscriptions/listen, params: { notifications: { resourcesubscriptions: ["file:///b"] } } }
      - { call: quote, args: { name: a, Name: b, Method: c }, expect: allow }

  - name: a batch gets 400
    steps:
      - client: { code: -32600, says: !re batch }
        each: [{ body: ["[", *ping, "]"] }, { body: "[]" }, { body: [" [", *ping, ",", *ping, "]"], era: legacy }]

  - name: a malformed envelope gets 400
    steps:
      - client: { code: -32600 }
        each:
          - body: '{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"t"},"result":{}}'
          - body: '{"jsonrpc":"2.0","id":1,"method":"ping","error":{"code":1,"message":"x"}}'
          - body: '{"jsonrpc":"2.0","id":1,"method":"ping","result":null}'
          - body: '{"jsonrpc":"2.0","id":null,"method":"ping"}'
          - body: '{"jsonrpc":"2.0","id":1.5,"method":"ping"}'
          - body: '{"jsonrpc":"2.0","id":true,"method":"ping"}'
          - body: '{"jsonrpc":"2.0","id":[1],"method":"ping"}'
          - body: '{"jsonrpc":"2.0","id":1,"method":"notifications/initialized"}'
          - body: '{"jsonrpc":"2.0","method":"tools/call","params":{"name":"t"}}'
          - body: '{"jsonrpc":"2.0","id":1,"method":7}'
          - body: '{"jsonrpc":"2.0","id":1}'
          - body: '{"jsonrpc":"1.0","id":1,"method":"ping"}'
          - body: '{"jsonrpc":2.0,"id":1,"method":"ping"}'
          - body: '{"id":1,"method":"ping"}'

  - name: a missing or wrongly typed field that the decision reads gets 400, with the request's id
    steps:
      - client: { code: -32602, messages: [{ id: 1 }] }
        each:
          - { rpc: tools/call }
          - { rpc: tools/call, params: {}, client: { says: name } }
          - { rpc: tools/call, params: { name: 7 }, client: { says: name } }
          - { rpc: tools/call, params: { name: [t] }, client: { says: name } }
          - { rpc: tools/call, params: { name: t, arguments: "{}" }, client: { says: arguments } }
          - { rpc: tools/call, params: { name: t, arguments: [] }, client: { says: arguments } }
          - { rpc: resources/read, params: { uri: null }, client: { says: uri } }
          - { rpc: resources/subscribe, params: {}, era: legacy, client: { says: uri } }
          - { rpc: resources/subscribe, params: {}, client: { status: 404, code: -32601 } }
          - { rpc: prompts/get, params: { name: {} }, client: { says: name } }
          - { rpc: completion/complete, params: { ref: a }, client: { says: ref } }
          - { rpc: completion/complete, params: { ref: { type: ref/resource } } }
          - { rpc: subscriptions/listen, params: { notifications: { resourceSubscriptions: "file:///a" } } }
          - { rpc: subscriptions/listen, params: { notifications: { resourceSubscriptions: [7] } } }
      - body: '{"jsonrpc":"2.0","id":1,"method":"tools/call","params":["t",{}]}'

  - name: arguments may be null or absent
    steps:
      - { rpc: tools/call, expect: allow, audit: { tool: t }, each: [{ params: { name: t, arguments: null } }, { params: { name: t } }] }

  - name: a mirrored header that disagrees with the body gets 400 and -32020
    steps:
      - client: { code: -32020, messages: [{ id: 1 }] }
        each:
          - { call: buy, headers: { mcp-method: tools/list }, client: { says: !re mcp-method } }
          - { call: buy, headers: { mcp-method: Tools/Call } }
          - { call: buy, headers: { mcp-name: quote }, client: { says: !re mcp-name } }
          - { call: buy, headers: { mcp-name: quote }, session: s1 }
          - { call: buy, headers: { mcp-name: [buy, quote] } }
          - { call: buy, headers: { mcp-name: "=?base64?cXVvdGU=?=" } }
          - { call: buy, headers: { mcp-name: "=?base64?!!!?=" } }
          - { rpc: resources/read, params: { uri: "file:///a" }, headers: { mcp-name: "file:///b" } }
          - { rpc: prompts/get, params: { name: a }, headers: { mcp-name: b } }
      - expect: allow
        each:
          - { call: buy, headers: { mcp-name: "=?base64?YnV5?=" } }
          - { call: 注文 }
          - { call: buy, headers: { mcp-method: null, mcp-name: null } }

  - name: a header that is not UTF-8 is carried, or refused where it is read
    defaults: { call: quote }
    steps:
      - { headers: { x-note: "caf\xe9\xff" }, expect: allow, upstream: { headers: { x-note: !re ^caf } } }
      - { answer: { json: "{}", headers: { x-note: "\xff" } }, expect: allow }
      - { headers: { content-type: "application/json\xff" }, client: { status: 415 } }
      - { headers: { origin: "http://localhost\xff" }, client: { status: 403 } }
      - { headers: { mcp-name: "quote\xff" }, client: { code: -32020 } }
      - { expect: allow }

  - name: GET and DELETE carry no body
    steps:
      - call: buy
        each:
          - { http: GET }
          - { http: DELETE }
          - { http: DELETE, split: 20, headers: { transfer-encoding: chunked } }

  - name: other HTTP methods get 405
    steps:
      - { call: buy, client: { status: 405, headers: { allow: !re POST } }, each: [{ http: PUT }, { http: PATCH }] }

  - name: the 2024 HTTP+SSE transport is refused by name
    steps:
      - era: legacy
        client: { says: HTTP+SSE }
        each:
          - { call: buy, path: "/mcp?sessionId=1" }
          - { call: buy, path: "/mcp?a=b&session_id=1" }
      - { call: buy, path: "/mcp?sessionId=1", session: s1, expect: allow }
      - http: GET
        era: legacy
        answer: { sse: "event: endpoint\ndata: /messages?sessionId=1\n\n" }
        expect: unreadable
        client: { says: HTTP+SSE, lacks: /messages }

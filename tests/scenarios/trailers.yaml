# With trailers, no piece of a body says that it is the last. A host that waits for one to say so
# never judges the call, or never releases the list.
config:
  version: "1"
  default: allow
  max_body_bytes: 1024
  hide: [secret*]
  tools:
    wipe: { action: deny }
    scan: { rate_limit: 1/hour }
    buy: { limits: [{ counter: buys, window: hour, max: 1, refund_on_error: true }] }

scenarios:
  - name: HTTP/2 without trailers is judged like HTTP/1.1
    needs: [http2]
    steps:
      - { call: quote, expect: allow, each: &cuts [{}, { split: 10 }] }
      - { call: wipe, expect: deny, each: *cuts }
      - { body: "", expect: refuse }
      - { http: GET, session: s1, expect: allow }

  # To a server on HTTP/1.1 its headers alone are a whole request, so no host may release them.
  - name: a POST that declares an empty body is refused on its headers
    needs: [http2]
    steps:
      - { body: "", unended: true, expect: refuse, audit: { cause: not_json }, client: { says: is empty } }

  - name: an allowed call with trailers is forwarded whole, and charged once
    needs: [http2]
    defaults: &trailers { trailers: { x-checksum: abc } }
    steps:
      - { call: quote, expect: allow, each: *cuts }
      - { call: scan, expect: allow }
      - { call: scan, expect: deny, rule: /tools/scan/rate_limit }

  - name: no byte of a denied call with trailers reaches the server
    needs: [http2]
    defaults: *trailers
    steps:
      - { call: wipe, expect: deny, each: *cuts }

  - name: no byte of a refused request with trailers reaches the server
    needs: [http2]
    defaults: { trailers: { x-checksum: abc }, expect: refuse }
    steps:
      - { body: '[{"jsonrpc":"2.0","id":1,"method":"ping"}]', each: *cuts }
      - { body: "" }
      - { body: { text: " ", times: 2000 }, client: { status: 413 } }
      - { http: DELETE, call: wipe }

  - name: a list with trailers is filtered and released
    needs: [http2]
    defaults: { rpc: tools/list, answer: *trailers, client: { lacks: secret } }
    steps:
      - expect: allow
        client: { messages: [{ result: { tools: [{ name: buy }] } }] }
        each:
          - answer: { json: &list '{"jsonrpc":"2.0","id":1,"result":{"tools":[{"name":"secret"},{"name":"buy"}]}}' }
          - answer: { json: *list, split: 10 }
          - answer: { sse: ["data: ", *list, "\n\n"] }
      - { answer: { json: [*list, "}"] }, expect: unreadable }
      - { answer: { sse: ["data: ", *list] }, expect: withheld }

  - name: an error with trailers is refunded
    needs: [http2]
    defaults: { call: buy, answer: *trailers }
    steps:
      - { answer: { json: '{"jsonrpc":"2.0","id":1,"result":{"content":[],"isError":true}}' }, expect: allow }
      - { answer: { json: '{"jsonrpc":"2.0","id":1,"result":{"content":[]}}' }, expect: allow }
      - { expect: deny }

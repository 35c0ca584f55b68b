# Notes: what a caller's calls and their results are remembered for, and failed_if.
config:
  version: "1"
  servers: { broker: {} }
  policies:
    desk:
      default: allow
      redact: [{ regex: "ord-[0-9]+" }]
      tools:
        get_quote:
          remember: [{ as: quote, key: args.symbol, value: result.price, for: 1h }]
        get_tick:
          remember: [{ as: quote, key: args.symbol, value: result.price, for: 3s }]
        order:
          failed_if: [{ conditions: [{ path: result.error, op: exists }] }]
          limits:
            - counter: spend
              window: day
              max: 1000
              per: args.symbol
              refund_on_error: true
              increment_from: [args.quantity, "memory.quote[args.symbol]"]
          remember: [{ as: mine, key: result.id, for: 1d }]
        cancel:
          require: [{ conditions: [{ path: "memory.mine[args.id]", op: exists }] }]
        sign_off:
          remember: [{ as: signed, for: 1h }]
        revoke:
          forget: [{ as: signed }, { as: quote, key: args.symbol }]
        deploy:
          require: [{ conditions: [{ path: memory.signed, op: exists }] }]
          forget: [{ as: signed }]
          limits: [{ counter: deploys, window: day, max: 1000, scope: server }]
        read:
          remember: [{ as: saw_private, for: 1h, when: [{ path: result.private, op: neq, value: false }] }]
        mail:
          deny_if: [{ conditions: [{ path: memory.saw_private, op: exists }] }]
  grants:
    ann: { policy: desk, token_sha256: !token ann }
    bob: { policy: desk, token_sha256: !token bob }
    cy: { policy: desk, token_sha256: !token cy }
    dee: { policy: desk, token_sha256: !token dee }

defaults: { as: ann, expect: allow }

scenarios:
  - name: an order counts at the last quote, and the agent is told to get one
    steps:
      - call: order
        args: { symbol: A, quantity: 1 }
        expect: deny
        rule: /tools/order/limits/0
        client: { says: noted by a call of get_quote or get_tick }
      - { call: get_quote, args: { symbol: A }, answer: &at100 { json: '{"jsonrpc":"2.0","id":1,"result":{"content":[],"structuredContent":{"price":100}}}' } }
      - { call: order, args: { symbol: A, quantity: 1 }, as: bob, expect: deny }
      - { call: order, args: { symbol: A, quantity: 1 }, expect: { allow: 10, deny: 40 } }

  - name: a quote goes stale
    steps:
      - { call: get_tick, args: { symbol: B }, answer: *at100 }
      - { advance: 3.2 }
      - { call: order, args: { symbol: B, quantity: 1 }, expect: deny }

  - name: a rejected order costs no budget in either era, and an unclear one does
    defaults: { call: order, args: { symbol: C, quantity: 10 } }
    steps:
      - { call: get_quote, answer: *at100 }
      - answer: { json: '{"jsonrpc":"2.0","id":1,"result":{"content":[],"structuredContent":{"error":"No.","id":"rejected"}}}' }
        each: [{}, { era: legacy }, { session: !sealed one for ann }]
      - answer: { json: '{"jsonrpc":"2.0","id":1,"result":{"content":[{"type":"text","text":"Timed out."}]}}' }
      - { expect: deny }
      - { call: cancel, args: { id: rejected }, expect: deny }

  - name: a note is made before redaction, and before the client has the result
    steps:
      - { call: get_quote, args: { symbol: D }, answer: *at100 }
      - call: order
        args: { symbol: D, quantity: 1 }
        answer:
          sse:
            - |+
              data: {"jsonrpc":"2.0","id":1,"result":{"content":[],"structuredContent":{"id":"ord-7"}}}

            - await: redacted
            - meanwhile:
                - { call: cancel, args: { id: ord-7 }, as: ann, expect: allow }
                - { call: cancel, args: { id: ord-8 }, as: ann, expect: deny }
        client: { lacks: ord-7, messages: [{ id: 1 }] }
        audit: { redacted: 1 }

  - name: a slow old quote does not replace a newer one, nor undo a forget
    steps:
      - call: get_quote
        args: { symbol: E }
        answer:
          sse:
            - ": waiting\n\n"
            - meanwhile: [{ call: get_quote, args: { symbol: E }, as: ann, answer: *at100, expect: allow }]
            - &at1 |+
              data: {"jsonrpc":"2.0","id":1,"result":{"content":[],"structuredContent":{"price":1}}}

      - { call: order, args: { symbol: E, quantity: 11 }, expect: deny, client: { says: would add 1100 } }
      - call: get_quote
        args: { symbol: F }
        answer:
          sse:
            - ": waiting\n\n"
            - meanwhile: [{ call: revoke, args: { symbol: F }, as: ann, expect: allow }]
            - *at1
      - { call: order, args: { symbol: F, quantity: 1 }, expect: deny }

  - name: of racing calls, only one uses up a note
    steps:
      - { call: sign_off }
      - { call: deploy, expect: { allow: 1, deny: 49 } }

  - name: a note with no key is unknown while its call is in flight, and if the answer is lost
    defaults: { as: bob }
    steps:
      - call: read
        answer:
          sse:
            - ": waiting\n\n"
            - meanwhile: [{ call: mail, as: bob, expect: deny, client: { says: a note that is unknown } }]
            - |+
              data: {"jsonrpc":"2.0","id":1,"result":{"content":[],"structuredContent":{"private":false}}}

      - { call: mail }
      - { call: read, answer: { status: 500, json: '{"jsonrpc":"2.0","id":1,"result":{"content":[],"structuredContent":{"private":false}}}' } }
      - { call: mail, expect: deny }

  - name: the last round of a call settles its note
    defaults: { as: cy }
    steps:
      - { call: read, answer: { json: '{"jsonrpc":"2.0","id":1,"result":{"resultType":"input_required","requestState":"s"}}' } }
      - { call: mail, expect: deny }
      - { rpc: tools/call, params: { name: read, requestState: s }, audit: { tool: read }, answer: { json: '{"jsonrpc":"2.0","id":1,"result":{"content":[],"structuredContent":{"private":false}}}' } }
      - { call: mail }

  - name: in a session, no request can borrow the id of one that is still unanswered
    defaults: { as: dee, session: !sealed one for dee }
    steps:
      - rpc: ping
        answer:
          sse:
            - ": waiting\n\n"
            - meanwhile:
                - { call: read, as: dee, session: !sealed one for dee, expect: refuse, client: { says: new id } }
                - { call: get_quote, as: dee, session: !sealed two for dee, expect: allow }
            - |+
              data: {"jsonrpc":"2.0","id":1,"result":{}}

      - { call: get_quote, args: { symbol: A }, answer: *at100 }
      - { call: order, args: { symbol: A, quantity: 1 } }
      - { call: mail, answer: { status: 400, json: "{}" } }
      - { call: mail, answer: { sse: ": the answer never comes\n\n" } }
      - { call: get_quote, expect: refuse }

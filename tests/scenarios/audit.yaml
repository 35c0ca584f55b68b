# What the audit log says. Every step of every scenario checks its line; these spell whole lines out.
config:
  version: "1"
  servers: { broker: { headers: { authorization: "Bearer ${BROKER_TOKEN}" } } }
  policies:
    desk:
      version: "1"
      default: deny
      prompts: { allow: ["*"] }
      tools:
        quote: {}
        pay:
          require: [{ conditions: [{ path: args.account, op: starts_with, value: GB }] }]
          limits: [{ counter: paid, window: day, max: 10, increment_from: args.amount }]
  grants: { ann: { server: broker, policy: desk, token_sha256: !token ann } }

env: { BROKER_TOKEN: upstream-secret-token }
unlogged: [private-value, "7654321.5"]
defaults: { as: ann }

scenarios:
  - name: a line says who called what, under which policy, and how it ended
    steps:
      - body: '{"jsonrpc":"2.0","id":"call-1","method":"tools/call","params":{"name":"quote","arguments":{"symbol":"ACME"}}}'
        answer: { status: 418 }
        expect: allow
        audit:
          rpc_id: call-1
          server: broker
          grant: ann
          method: tools/call
          tool: quote
          target: null
          arguments: [symbol]
          policy: !re ^(sha256:)?[0-9a-f]{12,64}$
          rule: /tools/quote
          status: 418
          upstream_status: 418

  - name: a line bears the time of its exchange, and how long that took
    needs: [clock]
    steps:
      - at: "2031-02-03T04:05:06.789Z"
      - call: quote
        answer: { sse: [": working\n\n", { advance: 0.125 }] }
        expect: allow
        audit: { time: !re '^2031-02-03T04:05:06\.(789|914)0*Z$', latency_ms: 125 }

  - name: the names of arguments are logged, and never their values
    steps:
      - { call: quote, args: { note: private-value, nested: { private-value: 1 } }, expect: allow }
      - { call: pay, args: { account: private-value }, expect: deny, rule: /tools/pay/require/0 }
      - { call: pay, args: { account: GB, amount: 7654321.5 }, expect: deny, rule: /tools/pay/limits/0 }
      - { call: pay, args: { account: GB, amount: private-value }, expect: deny, rule: /tools/pay/limits/0 }
      - { rpc: prompts/get, params: { name: review, arguments: { code: private-value } }, expect: allow }
      - { body: '{"jsonrpc":"2.0","id":7,"result":{"content":{"password":"private-value"}}}', expect: allow }

  - name: a refused request's text is not logged
    steps:
      - expect: refuse
        audit: { grant: ann }
        each:
          - { rpc: tools/call, params: { name: quote, arguments: private-value } }
          - { body: '{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"quote","arguments":{"a":private-value}}}' }

  - name: a client can neither forge a line nor choose a request's id
    steps:
      - call: quote
        args: { "a\"]}\n{\"decision\":\"allow\"}\u2028\e[2J": 1 }
        headers: { x-request-id: chosen }
        repeat: 2
        expect: allow

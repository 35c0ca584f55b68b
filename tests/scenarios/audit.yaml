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
        lend:
          allowed_args: { args: [to, terms], args.terms: [days] }
          deny_if: [{ conditions: [{ path: args.to, op: contains, value: value }], mode: shadow }]
          limits: [{ counter: loans, window: hour, max: 1, per: args.to }]
        shown:
          require: [{ conditions: [{ path: args.amount, op: lte, value: 5 }] }]
  grants:
    ann: { server: broker, policy: desk, token_sha256: [!token ann, !token ann-new] }
    old: { server: broker, policy: desk, token_sha256: !token old, expires: 2020-01-01 }
  audit_values: [shown]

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
      - { rpc: prompts/get, params: { name: review, arguments: { code: private-value } }, expect: allow }
      - { body: '{"jsonrpc":"2.0","id":7,"result":{"content":{"password":"private-value"}}}', expect: allow }

  - name: a line gives the reason, with a value only where audit_values allows it
    steps:
      - { call: pay, args: { account: GB, amount: 4 }, expect: allow, audit: { reason: null, counter: null } }
      - expect: deny
        each:
          - call: pay
            args: { account: private-value }
            client: { says: !re private-value }
            audit: { reason: 'it is required that args.account starts with "GB".' }
          - call: pay
            args: { account: 7654321.5 }
            audit: { reason: !re '^it cannot be told whether args.account starts with "GB" \(expected [a-z ]+\)\.$' }
          - call: pay
            args: { account: GB, amount: 7654321.5 }
            audit:
              reason: this call would add too much to "paid", which has used 4 of its 10 per day.
              counter: { name: paid, used: "4", max: "10", window: day }
          - call: pay
            args: { account: GB, amount: private-value }
            audit: { reason: "a limit charges args.amount, which takes numbers above zero." }
          - call: lend
            args: { terms: { private-value: 1 } }
            audit: { reason: args.terms must be an object with only the allowed keys (days). }
          - { call: lend, args: { terms: private-value } }
          - { call: lend, args: { to: [private-value] } }
          - rpc: resources/read
            params: { uri: "https://x.example/a?key=private-value" }
            audit: { reason: the resource is not allowed. }
          - call: shown
            args: { amount: 6 }
            audit: { reason: it is required that args.amount is at most 5 (got 6). }
      - call: lend
        args: { to: private-value }
        expect: allow
        audit: { shadow: { decision: deny }, shadow_reason: args.to contains "value". }
      - call: lend
        args: { to: private-value }
        expect: deny
        audit:
          shadow: { decision: deny }
          reason: the limit of 1 per hour on "loans" for this args.to is reached.

  - name: a line says which token was sent, and whose it was if it has expired
    steps:
      - { call: quote, expect: allow, audit: { grant: ann, token_id: "sha256:3bb4989c" } }
      - { call: quote, as: ann-new, expect: allow, audit: { grant: ann, token_id: "sha256:0682cd57" } }
      - call: quote
        as: old
        expect: refuse
        client: { status: 401 }
        audit: { grant: old, token_id: "sha256:de6a17c5", reason: !re has expired }
      - { call: quote, as: nobody, expect: refuse, client: { status: 401 }, audit: { grant: null, token_id: null } }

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

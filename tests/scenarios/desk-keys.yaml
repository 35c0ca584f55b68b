# Limits with `per`: one counter for each value.
config:
  version: "1"
  servers: { broker: {} }
  policies:
    desk:
      default: deny
      tools:
        buy, race:
          limits: [{ counter: exposure, window: day, max: 100, per: args.symbol, increment_from: args.amount }]
        basket:
          limits: [{ counter: legs, window: day, max: 2, per: "args.legs[*]" }]
        order:
          allowed_args: [symbol, quantity, id]
          limits: [{ counter: repeats, window: minute, max: 1, per: args, per_except: [id] }]
        watch:
          limits: [{ counter: watched, window: day, max: 1, scope: server, per: "args.symbols[*]" }]
  grants:
    ann: { policy: desk, token_sha256: !token ann }
    bob: { policy: desk, token_sha256: !token bob }

defaults: { as: ann }

scenarios:
  - name: each symbol has its own cap, however it is spelt
    defaults: { call: buy }
    steps:
      - { args: { symbol: AAPL, amount: 80 }, expect: allow }
      - { args: { symbol: MSFT, amount: 80 }, expect: allow }
      - args: { symbol: " aapl", amount: 21 }
        expect: deny
        rule: /tools/buy, race/limits/0
        client: { says: '"exposure" for "aapl", which has used 80' }
      - { args: { amount: 1 }, expect: deny, client: { says: got nothing at args.symbol } }
      - { args: { symbol: AAPL, amount: 100 }, as: bob, expect: allow }

  - name: racing calls never overdraw a key
    steps:
      - { call: race, args: { symbol: NVDA, amount: 10 }, expect: { allow: 10, deny: 40 } }

  - name: a basket pays for each of its keys, or for none
    defaults: { call: basket }
    steps:
      - { args: { legs: [a, A, b] }, expect: allow }
      - { args: { legs: [a] }, expect: allow }
      - { args: { legs: [b, a] }, expect: deny }
      - { args: { legs: [b] }, expect: allow }

  - name: the same order is not placed twice, whatever its id
    defaults: { call: order }
    steps:
      - { args: { symbol: AAPL, quantity: 1, id: one }, expect: { allow: 1, deny: 49 } }
      - { args: { quantity: "1", symbol: AAPL, id: two }, expect: deny, client: { retry_after: !range 1..61 } }
      - { args: { symbol: AAPL, quantity: 2 }, expect: allow }

  - name: a further round of an order is no second order
    steps:
      - call: order
        args: { symbol: IBM }
        answer: { json: '{"jsonrpc":"2.0","id":1,"result":{"resultType":"input_required","requestState":"s"}}' }
        expect: allow
      - { rpc: tools/call, params: { name: order, arguments: { symbol: IBM }, requestState: s }, audit: { tool: order }, expect: allow }
      - { rpc: tools/call, params: { name: order, arguments: { symbol: IBM }, requestState: s }, audit: { tool: order }, expect: deny }

  - name: callers share the keys of a wider scope
    defaults: { call: watch }
    steps:
      - { args: { symbols: [a, b] }, expect: allow }
      - { args: { symbols: [B] }, as: bob, expect: deny }
      - { args: { symbols: [c] }, as: bob, expect: allow }

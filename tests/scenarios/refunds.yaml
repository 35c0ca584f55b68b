# A charge comes back only when the server itself says that this call failed.
config:
  version: "1"
  default: deny
  tools:
    plain: { rate_limit: 1/hour }
    failing: { limits: [{ counter: failing, window: hour, max: 1, refund_on_error: true }] }
    twice: { limits: [{ counter: twice, window: hour, max: 2, refund_on_error: true }] }
    unknown: { limits: [{ counter: unknown, window: hour, max: 8, refund_on_error: true }] }
    spend: { limits: [{ counter: spend, window: hour, max: 100, increment_from: args.amount, refund_on_error: true }] }
    mixed: { limits: [{ counter: kept, window: hour, max: 2 }, { counter: returned, window: hour, max: 1, scope: server, refund_on_error: true }] }
    late: { limits: [{ counter: late, window: minute, reset: utc, max: 1, refund_on_error: true }] }

defaults: { expect: allow }

scenarios:
  - name: nothing is refunded unless the limit asks for it
    defaults: { call: plain }
    steps:
      - answer: { json: &failed '{"jsonrpc":"2.0","id":1,"result":{"content":[],"isError":true}}' }
      - expect: deny

  - name: a tool error or a JSON-RPC error is refunded, and a success is not
    defaults: { call: failing }
    steps:
      - answer: { json: *failed }
      - answer: { json: *failed, split: 9 }
      - answer: { json: '{"jsonrpc":"2.0","id":1,"error":{"code":-32602,"message":"No such symbol"}}' }
      - answer: { sse: [&progress "data: {\"jsonrpc\":\"2.0\",\"method\":\"notifications/progress\"}\n\n", "data: ", *failed, "\n\n"] }
      - { answer: { json: *failed }, session: s1 }
      - answer: { json: '{"jsonrpc":"2.0","id":1,"result":{"content":[],"isError":false}}' }
      - expect: deny

  - name: an error that is sent twice is refunded once
    defaults: { call: twice }
    steps:
      - expect: allow
      - answer: { sse: ["data: ", *failed, "\n\ndata: ", *failed, "\n\n"] }
      - expect: allow
      - expect: deny

  - name: an unknown outcome is never refunded
    defaults: { call: unknown }
    steps:
      # Eight calls against a limit of eight: one refund would let the ninth through.
      - answer: { lost: true }
      - answer: { status: 500, json: '{"jsonrpc":"2.0","id":1,"error":{"code":-32603,"message":"Internal error"}}' }
      - answer: { status: 504 }
      - answer: { sse: [*progress, { await: progress }, { hang_up: client }] }
      - answer: { sse: [*progress, { await: progress }, { hang_up: server }] }
      - answer: { json: '{"jsonrpc":"2.0","id":2,"error":{"code":-32602,"message":"Another call failed"}}' }
      - answer: { json: '{"jsonrpc":"2.0","id":1,"result":{"content":[],"structuredContent":{"isError":true,"error":{}}}}' }
      - answer: { json: '{"jsonrpc":"2.0","id":1,"result":{"isError":true' }
      - expect: deny

  - name: an amount is refunded, except in a legacy session, where answers can swap streams
    defaults: { call: spend, answer: { json: *failed } }
    steps:
      - { args: { amount: 100 }, repeat: 2 }
      - { args: { amount: 60 }, session: s1 }
      - { args: { amount: 41 }, expect: deny }
      - { args: { amount: 40 } }

  - name: only the limits that ask for it are refunded
    defaults: { call: mixed, answer: { json: *failed } }
    steps:
      - repeat: 2
      - { expect: deny, rule: /tools/mixed/limits/0 }

  - name: a refund goes to the window that was charged
    needs: [clock]
    defaults: { call: late }
    steps:
      - at: "2031-01-01T00:00:59Z"
      - answer: { sse: [*progress, { advance: 2 }, { meanwhile: [{ call: late, expect: allow }] }, "data: ", *failed, "\n\n"] }
      - expect: deny

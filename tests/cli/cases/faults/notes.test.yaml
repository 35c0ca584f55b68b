# Ways in which a note or a result once gave a caller more than its limit.
policy:
  version: "1"
  default: allow
  extends:
    default: allow
    tools:
      order: { limits: [{ counter: orders, window: day, max: 100, increment_from: args.total, refund_on_error: true }] }
  tools:
    order: { failed_if: [{ conditions: [{ path: result.error, op: exists }] }] }
    preview: { remember: [{ as: total, value: result.total, for: 1h }] }
    submit: { limits: [{ counter: submitted, window: day, max: 100, increment_from: memory.total }] }
    basket:
      failed_if:
        - conditions:
            - any:
                - { path: "result.errors[*].code", op: exists }
                - { path: "result.legs[*].status", op: eq, value: rejected }
      limits: [{ counter: baskets, window: day, max: 100, increment_from: args.total, refund_on_error: true }]
tests:
  - name: a further round pays what its amount has grown by
    steps:
      - { call: preview, expect: allow, result: { structuredContent: { total: 40 } } }
      - { call: submit, expect: allow, result: { resultType: input_required, requestState: s1 } }
      - { call: preview, expect: allow, result: { structuredContent: { total: 101 } } }
      - { method: tools/call, params: { name: submit, requestState: s1, inputResponses: {} }, expect: deny }
      - { call: preview, expect: allow, result: { structuredContent: { total: 70 } } }
      - { method: tools/call, params: { name: submit, requestState: s1, inputResponses: {} }, expect: allow }
      - { call: preview, expect: allow, result: { structuredContent: { total: 30 } } }
      - { call: submit, expect: allow }
      - { call: submit, expect: deny }
  - name: an empty list of errors does not make one rejected leg refund a basket
    steps:
      - call: basket
        args: { total: 100 }
        expect: allow
        result: { structuredContent: { errors: [], legs: [{ status: filled }, { status: rejected }] } }
      - { call: basket, args: { total: 100 }, expect: deny }
  - name: failed_if does not make an extended file's amount refundable in a session
    session: s
    steps:
      - { call: order, args: { total: 100 }, expect: allow, result: { isError: true } }
      - { call: order, args: { total: 100 }, expect: deny }

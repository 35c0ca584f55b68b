# A trading desk. Set the time, get a quote, and place an order.
version: "1"
default: deny

lists:
  restricted: [INIT]

tools:
  get_quote:
    remember:
      - { as: quote, key: args.symbol, value: result.price, for: 1m }

  place_order:
    allowed_args: [symbol, type, quantity, price]
    require:
      - conditions:
          - path: now
            op: during
            value:
              days: [mon-fri]
              from: "09:30"
              to: "16:00"
              zone: America/New_York
      - conditions:
          - any:
              - { path: args.type, op: eq, value: limit }
              - { path: args.quantity, op: lte, value: 10 }
        on_deny: Market orders may be for up to 10 shares.
    deny_if:
      - conditions:
          - path: args.symbol
            op: in
            value_from: lists.restricted
            ignore_case: true
    failed_if:
      - conditions: [{ path: result.error, op: exists }]
    limits:
      - counter: exposure
        window: day
        reset: America/New_York
        max: 10000
        per: args.symbol
        refund_on_error: true
        # At its own price, and at no less than the last quote.
        increment_from:
          - args.quantity
          - max:
              - first: [args.price, 0]
              - memory.quote[args.symbol]
      - { counter: repeats, window: minute, max: 1, per: args }
    remember:
      - { as: my_orders, key: result.order_id, for: 7d }

  cancel_order:
    require:
      - conditions:
          - { path: "memory.my_orders[args.order_id]", op: exists }

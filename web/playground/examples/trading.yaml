# A trading agent with a daily budget.
version: "1"
default: deny
hide: [admin_*]

tools:
  get_quote: {}
  list_positions: {}

  place_order:
    require:
      - conditions:
          - { path: args.type, op: eq, value: limit }
        on_deny: Limit orders only.
    approve_if:
      - conditions:
          - path: [args.quantity, args.price]
            op: gt
            value: 5000
        on_deny: Orders over $5,000 need a person.
    limits:
      - counter: spend
        window: day
        max: 20000
        increment_from: [args.quantity, args.price]
        on_deny: Today's budget is spent.

  cancel_order:
    rate_limit: 10/minute

  withdraw_funds:
    action: deny
    reason: Only the owner moves money out.

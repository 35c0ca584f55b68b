# One desk's own rules.
version: "1"
extends: firm.yaml
default: deny

tools:
  get_quote:
    remember: [{ as: quote, key: args.symbol, value: result.price, for: 5m }]

  submit_order:
    allowed_args: [symbol, side, quantity, order_type, price]
    require:
      - conditions:
          - any:
              - { path: args.order_type, op: eq, value: limit }
              - { path: args.quantity, op: lte, value: 10 }
        on_deny: Limit orders, or market orders of up to 10 shares.
    failed_if: [{ conditions: [{ path: result.error, op: exists }] }]
    limits:
      - counter: traded
        window: day
        reset: America/New_York
        max: 25000
        refund_on_error: true
        # An order counts at its own price, and at no less than the last quote.
        increment_from: &value [args.quantity, { max: [{ first: [args.price, 0] }, "memory.quote[args.symbol]"] }]
      - counter: exposure
        window: day
        reset: America/New_York
        max: 10000
        per: args.symbol
        refund_on_error: true
        increment_from: *value
      - { counter: repeats, window: minute, max: 1, per: args, on_deny: You have just placed this order. }
    remember: [{ as: my_orders, key: result.order_id, for: 7d }]

  cancel_order:
    require:
      - conditions: [{ path: "memory.my_orders[args.order_id]", op: exists }]
        on_deny: You may cancel only the orders that you placed.

  run_preset_backtest_tool:
    remember:
      - { as: passed, key: result.backtest_id, for: 1d, when: [{ path: result.trades, op: lte, value: 30 }] }

  deploy_strategy:
    require:
      - conditions: [{ path: "memory.passed[args.backtest_id]", op: exists }]
        on_deny: Deploy only a strategy whose backtest made at most 30 trades.
    forget: [{ as: passed, key: args.backtest_id }]

  read_report:
    remember: [{ as: saw_private, for: 8h, when: [{ path: result.private, op: neq, value: false }] }]

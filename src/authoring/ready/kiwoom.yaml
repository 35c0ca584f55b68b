# For kwonsw812/kiwoom-mcp at 8dda69f. Written from its source, and never run against the broker.
#
# By itself this only reads. Its rules for orders stand under globs, which permit nothing, and apply
# once a policy of yours names those tools:
#
#   extends: kiwoom.yaml
#   tools:
#     cancel_order: {}
#     place_buy_order, place_sell_order:
#       limits: [{ counter: won, window: day, max: 5000000, increment_from: [args.quantity, args.price] }]
#
# Quantity times price is then within 5% of what an order is worth at the last quote, even for a sell.
# Do not add refund_on_error: the server reports a time-out, after which an order may stand, as an error.
version: "1"
default: deny
tools:
  get_account_balance, get_portfolio_summary, get_deposit_detail: {}
  get_stock_chart, search_stock, get_unfilled_orders, get_trade_history: {}

  get_stock_price:
    remember:
      # The sign before a price says which way it has moved.
      - as: kiwoom_quote
        key: args.stock_code
        value: { capture: '(?m)^- 현재가: -?([\d,]+)원$', drop: "," }
        for: 1m

  "place_*_order":
    # Without account_no, an order goes to the server's default account.
    allowed_args: [stock_code, quantity, price, order_type]
    require:
      - conditions: [{ path: args.order_type, op: eq, value: limit }]
        on_deny: Limit orders only.
      - conditions:
          - { path: args.price, op: gte, value_from: ["memory.kiwoom_quote[args.stock_code]", 0.95] }
          - { path: args.price, op: lte, value_from: ["memory.kiwoom_quote[args.stock_code]", 1.05] }
        on_deny: The price must be within 5% of one that get_stock_price gave in the last minute.
    limits:
      - { counter: kiwoom_orders, window: minute, max: 10 }
      - counter: kiwoom_repeats
        window: minute
        max: 1
        per: args
        on_deny: You have just sent an order on these terms. Look for it with get_unfilled_orders.
    remember:
      - { as: kiwoom_order, key: { capture: '(?m)^- 주문번호: (\d+)$' }, for: 1d }

  "cancel_order*":
    allowed_args: [original_order_no, stock_code, quantity]
    require:
      - conditions: [{ path: "memory.kiwoom_order[args.original_order_no]", op: exists }]
        on_deny: You may cancel only orders that you placed.

policy:
  version: "1"
  default: deny
  extends: kiwoom.yaml
  tools:
    cancel_order: {}
    place_buy_order, place_sell_order:
      limits: [{ counter: won, window: day, max: 5000000, increment_from: [args.quantity, args.price] }]
tests:
  - name: an order needs a limit price near a fresh quote
    steps:
      - { call: place_buy_order, args: &order { stock_code: "005930", quantity: 10, price: 70000, order_type: limit }, expect: deny }
      - &quote
        call: get_stock_price
        args: { stock_code: "005930" }
        expect: allow
        result: { content: [{ type: text, text: "## 종목 (005930)\n\n- 현재가: -70,100원\n- 전일대비: -400원\n" }] }
      - { call: place_buy_order, args: { stock_code: "005930", quantity: 10, price: 70000 }, expect: deny, says: Limit orders }
      - { call: place_sell_order, args: { <<: *order, quantity: 100000, price: 1 }, expect: deny, says: within 5% }
      - { call: place_buy_order, args: { <<: *order, price: 80000 }, expect: deny, says: within 5% }
      - { call: place_buy_order, args: { <<: *order, account_no: "1" }, expect: deny }
      - { call: place_buy_order, args: *order, expect: allow }
      - { call: place_buy_order, args: *order, expect: deny, says: just sent }
      - advance: 2m
      - { call: place_buy_order, args: *order, expect: deny }

  - name: buys and sells share the budget
    steps:
      - *quote
      - { call: place_sell_order, args: { <<: *order, quantity: 70 }, expect: allow }
      - { call: place_buy_order, args: { <<: *order, quantity: 2 }, expect: deny }
      - { call: place_buy_order, args: { <<: *order, quantity: 1 }, expect: allow }

  - name: only the caller's own orders can be cancelled
    steps:
      - *quote
      - { call: place_buy_order, args: *order, expect: allow, result: { content: [{ type: text, text: "- 주문번호: 0000024\n" }] } }
      - { call: cancel_order, args: { original_order_no: "0000023", stock_code: "005930", quantity: 0 }, expect: deny }
      - { call: cancel_order, args: { original_order_no: "0000024", stock_code: "005930", quantity: 0 }, expect: allow }

policy: toolweir.yaml
now: 2030-01-02T15:00:00Z
tests:
  - name: an order needs a fresh quote, and counts at no less
    server: broker
    steps:
      - { call: submit_order, args: &order { symbol: ACME, quantity: 50, order_type: limit, price: 0.01 }, expect: deny, says: get_quote }
      - &quote { call: get_quote, args: { symbol: ACME }, expect: allow, result: { structuredContent: { price: 200 } } }
      - { call: submit_order, args: *order, expect: allow }
      - { call: submit_order, args: { symbol: ACME, quantity: 1 }, expect: deny, rule: /tools/submit_order/limits/1 }

  - name: the firm's hours and holidays hold, and the day is New York's
    server: broker
    steps:
      - *quote
      - { call: submit_order, args: *order, expect: allow }
      - at: 2030-01-02T21:00:00Z
      - { call: submit_order, args: *order, expect: deny, says: next opens on Thursday 2030-01-03 09:30 }
      - at: 2030-01-03T14:30:00Z
      - *quote
      - { call: submit_order, args: *order, expect: allow }
      - at: 2030-07-04T15:00:00Z
      - { call: submit_order, args: *order, expect: deny, says: The exchange is closed }

  - name: private research stops mail for eight hours
    steps:
      - { server: broker, call: read_report, expect: allow, result: { structuredContent: { private: true } } }
      - { server: mail, call: send_mail, expect: deny }
      - advance: 8h
      - { server: mail, call: send_mail, expect: allow }

policy: supervised.json
tests:
  - name: a small order goes through, and a market order does not
    steps:
      - { call: place_buy_order, args: { order_type: limit, quantity: 10, price: 500 }, expect: allow }
      - { call: place_buy_order, args: { order_type: market, quantity: 1 }, expect: deny, says: Limit orders only }

  - name: a large order runs once for each approval
    steps:
      - &large { call: place_buy_order, args: { order_type: limit, quantity: 11, price: 500 }, expect: approve }
      - person: approve
      - { <<: *large, expect: allow }
      - *large
      - person: refuse
      - { <<: *large, expect: deny }

  - name: the admin tools are not listed
    steps:
      - method: tools/list
        expect: allow
        result: { tools: [{ name: get_quote }, { name: admin_withdraw_funds }] }
        client_gets: { tools: [{ name: get_quote }] }

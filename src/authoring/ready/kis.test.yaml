policy: kis.yaml
tests:
  - name: the common reads are allowed by name
    steps:
      - { call: domestic_stock, args: { api_type: inquire_price, params: { fid_input_iscd: "005930" } }, expect: allow }
      - { call: overseas_stock, args: { api_type: find_stock_code, params: { stock_name: Apple } }, expect: allow }
      - { call: overseas_stock, args: { api_type: order, params: { env_dv: demo } }, expect: deny }
      - { call: domestic_stock, args: { api_type: order_credit, params: { env_dv: demo } }, expect: deny }
      - { call: domestic_bond, args: { api_type: buy, params: {} }, expect: deny, rule: /default }
      - { call: auth, args: { api_type: auth_token, params: {} }, expect: deny, rule: /default }

  - name: orders go to the paper account
    steps:
      - call: domestic_stock
        args: { api_type: order_cash, params: &order { ord_dv: buy, pdno: "005930", ord_dvsn: "00", ord_qty: "1", ord_unpr: "70000" } }
        expect: deny
        says: paper account
      - { call: domestic_stock, args: { api_type: order_cash, params: { <<: *order, env_dv: real } }, expect: deny }
      - { call: domestic_stock, args: { api_type: order_cash, params: { <<: *order, env_dv: Demo } }, expect: deny }
      - { call: domestic_stock, args: { api_type: order_cash, params: { <<: *order, env_dv: demo, stock_name: S } }, expect: deny }
      - { call: domestic_stock, args: { api_type: order_cash, params: { <<: *order, env_dv: demo } }, expect: allow }

  - name: params holds only known keys and plain values
    steps:
      - { call: etfetn, args: { api_type: inquire_price, params: { other: "1" } }, expect: deny }
      - { call: etfetn, args: { api_type: inquire_price, params: { fid_input_iscd: ka._TRENV.my_acct } }, expect: deny }
      - { call: etfetn, args: { api_type: inquire_price, params: { env_dv: "demo\n" } }, expect: deny }

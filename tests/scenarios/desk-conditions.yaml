# The rules of a trading desk that judge a call by itself: groups, forms, lists, hours, and a base.
config:
  version: "1"
  default: deny
  extends:
    - default: allow
      lists: { restricted: [GME, "005930"] }
      tools:
        withdraw: { action: deny }
        buy:
          deny_if: [{ conditions: [{ path: args.symbol, op: in, value_from: lists.restricted, ignore_case: true }] }]
  tools:
    withdraw: { action: allow }
    buy:
      require:
        - conditions:
            - any:
                - { path: args.type, op: eq, value: limit }
                - all: [{ path: args.type, op: eq, value: market }, { path: args.quantity, op: lte, value: 10 }]
    sell:
      allowed_args: { args: [terms], args.terms: [quantity, limit] }
      limits:
        - counter: sold
          window: day
          reset: Asia/Seoul
          max: 1000
          increment_from: [{ abs: args.terms.quantity }, { max: [{ first: [args.terms.limit, 0] }, 10] }]
    option:
      deny_if:
        - conditions: [{ path: { capture: '^([A-Z]+)\d{6}[CP]', from: args.symbol }, op: in, value_from: lists.restricted }]
    # Day and night in Tokyo: at any moment one of them is open, and never both.
    by_day: { require: [{ conditions: [{ any: [&day { path: now, op: during, value: { from: "06:00", to: "18:00", zone: Asia/Tokyo } }, { path: now, op: during, value: { from: "18:00", to: "06:00", zone: Asia/Tokyo } }] }] }] }
    never: { require: [{ conditions: [*day, { path: now, op: during, value: { from: "09:00", to: "21:00", zone: UTC } }] }] }
    trade:
      require:
        - conditions:
            - { path: now, op: during, value: { days: [mon-fri], from: "09:30", to: "16:00", zone: America/New_York } }
    pay: { limits: [{ counter: paid, window: day, reset: America/New_York, max: 1 }] }

scenarios:
  - name: limit orders, or market orders of up to 10 shares
    defaults: { call: buy }
    steps:
      - { args: { symbol: AAPL, type: limit, quantity: 500 }, expect: allow }
      - { args: { symbol: AAPL, type: market, quantity: 10 }, expect: allow }
      - expect: deny
        rule: /tools/buy/require/0
        each: [{ args: { type: market, quantity: 11 } }, { args: { type: market, quantity: ten } }]

  - name: the firm's rules hold, and so does its list
    steps:
      - { call: withdraw, expect: deny, rule: /extends/0/tools/withdraw/action }
      - call: buy
        args: { type: limit }
        expect: deny
        rule: /extends/0/tools/buy/deny_if/0
        each: [{ args: { symbol: gme } }, { args: { symbol: "GME " } }, { args: { symbol: 5930 } }]
      - { call: option, args: { symbol: AAPL250321C00150000 }, expect: allow }
      - { call: option, args: { symbol: GME250321C00015000 }, expect: deny }

  - name: a short sale at a silly limit counts at the floor, in a day that is a zone's
    defaults: { call: sell }
    steps:
      - { args: { terms: { quantity: 1, symbol: GME } }, expect: deny, rule: /tools/sell/allowed_args }
      - { args: { terms: { quantity: -101, limit: 0.01 } }, expect: deny, client: { says: per day in Asia/Seoul } }
      - { args: { terms: { quantity: -100 } }, expect: allow }

  - name: every host has the same time zones
    steps:
      - { call: by_day, expect: allow }
      - { call: never, expect: deny, client: { says: next opens on } }

  - name: a call out of hours is told when the market opens
    needs: [clock]
    steps:
      - { at: 2040-01-06T21:00:00Z }
      - call: trade
        expect: deny
        client: { says: Monday 2040-01-09 09:30 in America/New_York, retry_after: 235800 }
      - { advance: 235800 }
      - { call: trade, expect: allow }

  - name: a day of 25 hours is one day
    needs: [clock]
    steps:
      - { at: 2040-11-04T04:00:00Z }
      - { call: pay, expect: allow }
      - { at: 2040-11-05T04:59:00Z }
      - { call: pay, expect: deny, client: { retry_after: 60 } }
      - { advance: 60 }
      - { call: pay, expect: allow }

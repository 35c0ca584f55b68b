policy:
  version: "1"
  default: deny
  extends: freqtrade.yaml
  tools:
    start_bot, delete_lock: {}
    place_trade:
      limits: [{ counter: staked, window: day, max: 500, increment_from: args.stake_amount }]
tests:
  - name: it reads, and changes only what the extending policy names
    steps:
      - { call: fetch_balance, expect: allow }
      - { call: reload_config, expect: deny, rule: /default }
      - { call: stop_bot, expect: deny, rule: /default }
      - { call: start_bot, repeat: 3, expect: allow }
      - { call: start_bot, expect: deny }

  - name: buys count toward the budget, and are not repeated
    steps:
      - { call: place_trade, args: { pair: BTC/USDT, side: sell, stake_amount: 1 }, expect: deny, says: Buys only }
      - { call: place_trade, args: { pair: BTC/USDT, side: buy, stake_amount: 300 }, expect: allow }
      - { call: place_trade, args: { pair: BTC/USDT, side: buy, stake_amount: 100 }, expect: deny, says: just entered }
      - { call: place_trade, args: { pair: ETH/USDT, side: buy, stake_amount: 201 }, expect: deny }
      - { call: place_trade, args: { pair: ETH/USDT, side: buy, stake_amount: 200 }, expect: allow }

  - name: no extending policy can lift a protection
    steps:
      - { call: delete_lock, args: { lock_id: 1 }, expect: deny, says: only a person }

# For kukapay/freqtrade-mcp at 0aad8aa. Written from its source, and never run against a bot.
#
# By itself this only reads. Its other rules stand under globs, which permit nothing, and apply once a
# policy of yours names those tools:
#
#   extends: freqtrade.yaml
#   tools:
#     start_bot: { action: require_approval }
#     place_trade:
#       limits: [{ counter: staked, window: day, max: 500, increment_from: args.stake_amount }]
#
# A running bot trades by its own strategy, and no budget here sees those trades.
version: "1"
default: deny
tools:
  fetch_market_data, fetch_bot_status, fetch_profit, fetch_balance, fetch_performance: {}
  fetch_whitelist, fetch_blacklist, fetch_trades, fetch_config, fetch_locks: {}

  "place_trade*":
    allowed_args: [pair, side, stake_amount]
    require:
      # For a sell, the server passes stake_amount on as a number of coins, which no budget can value.
      - conditions: [{ path: args.side, op: eq, value: buy }]
        on_deny: Buys only. The bot's strategy closes trades.
      - conditions: [{ path: args.stake_amount, op: gt, value: 0 }]
    limits:
      - counter: freqtrade_entries
        window: 5m
        max: 1
        per: args.pair
        on_deny: You have just entered this pair. Look for the trade with fetch_bot_status.

  "start_bot*, reload_config*":
    limits: [{ counter: freqtrade_restarts, window: hour, max: 3 }]

  delete_lock, delete_blacklist:
    action: deny
    reason: Locks and the blacklist are the bot's protections, and only a person lifts them.

# For pineforge-4pass/pineforge-backtest-mcp at 773600c. Written from its source, and never run against it.
#
# The server does not trade. What it can cost is the machine: several tools take an `image`, which
# Docker then runs, and a grid may be 1,024 backtests. No rule here allows `image`.
version: "1"
default: deny
tools:
  binance_symbols, list_engine_params, list_coverage_topics, get_coverage_topic, check_pine_feature: {}
  engine_info: {}

  transpile_pine:
    allowed_args: [source]
    rate_limit: 30/minute

  backtest_pine:
    allowed_args: [source, ohlcv_csv_path, inputs, overrides, runtime]
    limits: [{ counter: pineforge_backtests, window: hour, max: 1000 }]

  backtest_pine_grid:
    allowed_args:
      [source, ohlcv_csv_path, inputs, overrides, fixed_inputs, fixed_overrides, runtime,
       max_combinations, concurrency, include_trades, sort_by]
    require:
      - conditions: [{ path: args.concurrency, op: lte, value: 4, default: 1 }]
        on_deny: At most 4 backtests at once.
    limits:
      # A grid counts as the most backtests that it may run, which the server takes to be 64 unless told.
      - counter: pineforge_backtests
        window: hour
        max: 1000
        increment_from: { first: [args.max_combinations, 64] }

  fetch_binance_ohlcv:
    rate_limit: 10/minute
    require:
      - conditions: [{ path: args.output_path, op: regex, value: '^([\w-]+/)*[\w-][\w.-]*\.csv$' }]
        on_deny: Write prices to a .csv file, by a relative path.

  check_engine_image:
    allowed_args: []

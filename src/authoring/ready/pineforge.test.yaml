policy: pineforge.yaml
tests:
  - name: no call chooses a Docker image
    steps:
      - { call: backtest_pine, args: &run { source: "", ohlcv_csv_path: btc.csv }, expect: allow }
      - { call: backtest_pine, args: { <<: *run, image: other/image }, expect: deny }
      - { call: backtest_pine_grid, args: { <<: *run, image: other/image }, expect: deny }
      - { call: transpile_pine, args: { source: "", image: other/image }, expect: deny }
      - { call: check_engine_image, args: { auto_pull: true }, expect: deny }
      - { call: pull_engine_image, expect: deny, rule: /default }

  - name: a grid counts as all its backtests
    steps:
      - { call: backtest_pine_grid, args: { <<: *run, concurrency: 8 }, expect: deny }
      - { call: backtest_pine_grid, args: { <<: *run, max_combinations: 936 }, expect: allow }
      - { call: backtest_pine_grid, args: *run, expect: allow }
      - { call: backtest_pine, args: *run, expect: deny }

  - name: prices overwrite nothing but a CSV file
    steps:
      - { call: fetch_binance_ohlcv, args: { output_path: data/btc-1h.csv }, expect: allow }
      - { call: fetch_binance_ohlcv, args: { output_path: package.json }, expect: deny }
      - { call: fetch_binance_ohlcv, args: { output_path: ../btc.csv }, expect: deny }

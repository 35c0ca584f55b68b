policy:
  version: "1"
  default: deny
  extends: quantconnect.yaml
  tools:
    create_live_algorithm, broadcast_live_command: {}
tests:
  - name: research is free, and what costs money is not
    steps:
      - { call: read_live_portfolio, args: { model: { projectId: 1 } }, expect: allow }
      - { call: patch_file, args: { model: { projectId: 1, patch: "" } }, expect: allow }
      - { call: create_live_command, expect: deny, rule: /default }
      - { call: liquidate_live_algorithm, expect: deny, rule: /default }
      - { call: create_optimization, expect: deny, rule: /default }
      - { call: broadcast_live_command, expect: deny, says: every live algorithm }

  - name: only a compile whose backtest completed without an error goes live
    steps:
      - call: create_backtest
        args: { model: { projectId: 1, compileId: c1, backtestName: first } }
        expect: allow
        result: { content: [], structuredContent: { backtest: { backtestId: b1 } } }
      - &read
        call: read_backtest
        args: { model: { projectId: 1, backtestId: b1 } }
        expect: allow
        result: { content: [], structuredContent: { backtest: { completed: false } } }
      - &deploy { call: create_live_algorithm, args: { model: { projectId: 1, compileId: c1 } }, expect: deny }
      - { <<: *read, result: { content: [], structuredContent: { backtest: { completed: true, error: It crashed. } } } }
      - *deploy
      - { <<: *read, result: { content: [], structuredContent: { backtest: { completed: true, error: null } } } }
      - { <<: *deploy, args: { model: { projectId: 1, compileId: c2 } } }
      - { <<: *deploy, expect: allow }

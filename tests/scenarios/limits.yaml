# Quotas. Each scenario has tools of its own, so that none spends another's budget.
config:
  version: "1"
  servers: { broker: {} }
  policies:
    desk:
      version: "1"
      default: deny
      tools:
        backtest: { rate_limit: 10/minute }
        rush: { rate_limit: 10/hour }
        rush_spend: { limits: [{ counter: rushed, window: hour, max: 100, increment_from: args.amount }] }
        rush_shared: { limits: [{ counter: own, window: hour, max: 11 }, &rush { counter: shared, window: hour, max: 10, scope: global }] }
        rush_own: { limits: [{ counter: own, window: hour, max: 11 }] }
        brief: { rate_limit: { max: 1, window: 3 } }
        each_*: { action: allow, rate_limit: 1/hour }
        buy, sell:
          deny_if: [{ conditions: [{ path: args.symbol, op: eq, value: MEME }] }]
          limits: [{ counter: spend, window: day, max: 1000, increment_from: [args.quantity, args.price], on_deny: The desk's budget is spent. }]
        per_grant: { rate_limit: 1/hour }
        per_session: { rate_limit: { max: 1, window: hour, scope: session } }
        per_policy: &per_policy { rate_limit: { max: 1, window: hour, scope: policy } }
        per_server: &per_server { rate_limit: { max: 1, window: hour, scope: server } }
        per_world: &per_world { rate_limit: { max: 1, window: hour, scope: global } }
        both: { limits: [{ counter: mine, window: hour, max: 1 }, { counter: ours, window: hour, max: 1, scope: server }] }
        mine: { limits: [{ counter: mine, window: hour, max: 1 }] }
        jumpy: { rate_limit: 2/hour }
        rolling: { rate_limit: 2/day }
        daily: { limits: [{ counter: daily, window: day, reset: utc, max: 1 }] }
        monthly: { limits: [{ counter: monthly, window: month, reset: utc, max: 1 }] }
    other:
      version: "1"
      default: deny
      tools: { per_policy: *per_policy, per_server: *per_server, per_world: *per_world, rush_shared: { limits: [*rush] } }
  grants:
    ann: { server: broker, policy: desk, token_sha256: !token ann }
    bob: { server: broker, policy: desk, token_sha256: !token bob }
    cat: { server: broker, policy: other, token_sha256: !token cat }

defaults: { as: ann, expect: allow }

scenarios:
  - name: the 11th call in a minute is told when to retry
    defaults: { call: backtest }
    steps:
      - repeat: 10
      - { expect: deny, rule: /tools/backtest/rate_limit, client: { retry_after: !range 1..61, says: !re retry|try again } }

  - name: 200 concurrent calls against a limit of 10 let exactly 10 reach the server
    steps:
      - { call: rush, expect: { allow: 10, deny: 190 } }

  - name: concurrent calls never overspend a budget
    steps:
      - { call: rush_spend, args: { amount: 7.5 }, expect: { allow: 13, deny: 27 } }
      - { call: rush_spend, args: { amount: 2.5 } }

  - name: concurrent calls stop at a limit that all callers share
    steps:
      - { call: rush_shared, as: cat, expect: { allow: 10, deny: 30 } }
      - { call: rush_shared, expect: { deny: 10 } }
      - { call: rush_own, expect: { allow: 11, deny: 1 } }

  - name: a call is allowed again once the window has passed
    defaults: { call: brief }
    steps:
      - expect: { allow: 1, deny: 1 }
      - advance: 3.1
      - expect: allow

  - name: rate_limit counts each matching tool on its own
    steps:
      - each: [{ call: each_a }, { call: each_b }]
      - { call: each_a, expect: deny, rule: /tools/each_*/rate_limit }

  - name: tools share a budget exactly, and a denied call charges nothing
    steps:
      - { call: buy, args: { quantity: 3, price: 333.3 } }
      - { call: buy, args: { quantity: 1, price: 0.1, symbol: MEME }, expect: deny }
      - call: sell
        args: { quantity: 1, price: 0.11 }
        expect: deny
        rule: /tools/buy, sell/limits/0
        client: { says: The desk's budget is spent., retry_after: !range 86000..87840 }
      - { call: sell, args: { quantity: "1", price: "0.10" } }
      - { call: buy, args: { quantity: 1, price: 0.01 }, expect: deny }

  - name: a call that could never fit is not told to retry
    defaults: { as: bob, call: buy, expect: deny, client: { retry_after: null } }
    steps:
      - each: [{ args: { quantity: 1, price: 1001 } }, { args: { quantity: 1, price: 0 } }, { args: { quantity: 1 } }]

  - name: a grant's limit is its own, across its sessions
    defaults: { call: per_grant }
    steps:
      - { session: s1 }
      - { session: s2, expect: deny }
      - { as: bob, session: s1 }

  - name: a session's limit is its own, and falls back to the grant without one
    defaults: { call: per_session }
    steps:
      - each: &sessions [{ session: s1 }, { session: s2 }, { session: s1, as: bob }, {}]
      - { each: *sessions, expect: deny }

  - name: a policy's limit is shared by its grants and no others
    defaults: { call: per_policy }
    steps: [{ as: ann }, { as: bob, expect: deny }, { as: cat }]

  - name: server and global limits are shared across policies
    steps:
      - each: &shared [{ call: per_server }, { call: per_world }]
      - { each: *shared, as: cat, expect: deny }

  - name: a call that a shared limit denies leaves the caller's own limit uncharged
    steps:
      - { call: both }
      - { call: both, as: bob, expect: deny, rule: /tools/both/limits/1 }
      - { call: mine, as: bob }
      - { call: mine, as: bob, expect: deny }

  - name: a window rolls, so each charge expires on its own and midnight resets nothing
    needs: [clock]
    defaults: { call: rolling }
    steps:
      - at: "2031-01-01T12:00:00Z"
      - expect: allow
      - at: "2031-01-01T23:00:00Z"
      - expect: allow
      - at: "2031-01-02T11:59:59Z"
      - { expect: deny, client: { retry_after: !range 1..1441 } }
      # A charge may expire late by a sixtieth of its window.
      - at: "2031-01-02T12:24:00Z"
      - expect: allow
      - expect: deny

  - name: a calendar day ends at midnight UTC
    needs: [clock]
    defaults: { call: daily }
    steps:
      - at: "2031-02-01T23:59:00Z"
      - expect: allow
      - { expect: deny, client: { retry_after: 60 } }
      - advance: 59.999
      - { expect: deny, client: { retry_after: 1 } }
      - advance: 0.001
      - expect: allow
      - expect: deny

  - name: a calendar month knows leap years
    needs: [clock]
    defaults: { call: monthly }
    steps:
      - at: "2032-02-01T00:00:00Z"
      - expect: allow
      - at: "2032-02-29T00:00:00Z"
      - { expect: deny, client: { retry_after: 86400 } }
      - at: "2032-03-01T00:00:00Z"
      - expect: allow

  - name: a clock that is set back frees no quota
    needs: [clock]
    defaults: { call: daily, as: bob }
    steps:
      - at: "2033-01-02T00:00:01Z"
      - expect: allow
      - at: "2033-01-01T23:59:59Z"
      - expect: deny
      - at: "2033-01-02T00:00:02Z"
      - expect: deny

  - name: after the clock has jumped ahead and back, a limit is closed for one window and then works
    needs: [clock]
    defaults: { call: jumpy }
    steps:
      - at: "2034-01-01T00:00:00Z"
      - { expect: allow }
      - at: "2044-01-01T00:00:00Z"
      - { expect: allow }
      - at: "2034-01-01T00:01:00Z"
      - { expect: deny, client: { retry_after: 3600 } }
      - at: "2034-01-01T01:01:00Z"
      - { expect: allow, repeat: 2 }
      - { expect: deny, client: { retry_after: 3600 } }

# Shadow mode records what would happen, and changes nothing.
config:
  version: "1"
  servers: { broker: {} }
  policies:
    trial:
      version: "1"
      mode: shadow
      default: deny
      hide: [admin_*]
      tools: { quote: {}, scan: { rate_limit: 1/hour }, shared: &shared { rate_limit: { max: 1, window: hour, scope: server } } }
    live:
      version: "1"
      default: deny
      tools:
        shared: *shared
        buy:
          deny_if:
            - { conditions: [{ path: args.quantity, op: gt, value: 10 }], mode: shadow }
            - { conditions: [{ path: args.quantity, op: gt, value: 100 }] }
        scan: { limits: [{ counter: tight, window: hour, max: 1, mode: shadow }, { counter: loose, window: hour, max: 2 }] }
  grants:
    trial: { server: broker, policy: trial, token_sha256: !token trial }
    live: { server: broker, policy: live, token_sha256: !token live }

defaults: { as: trial, expect: allow }

scenarios:
  - name: a shadow policy forwards what it would deny, and logs the rule
    steps:
      - { call: quote }
      - { call: wipe, audit: { shadow: { decision: deny, rule: /default } } }
      - { call: admin_reset, audit: { shadow: { decision: deny, rule: /hide/0 } } }
      - { rpc: prompts/get, params: { name: review }, audit: { shadow: { decision: deny, rule: /default } } }

  - name: a shadow policy leaves lists alone
    steps:
      - rpc: tools/list
        answer: { json: '{"jsonrpc":"2.0","id":1,"result":{"tools":[{"name":"admin_reset"}],"cacheScope":"public"}}' }

  - name: a shadow policy counts, and logs the calls that would be over a limit
    defaults: { call: scan }
    steps:
      - {}
      - { repeat: 2, audit: { shadow: { decision: deny, rule: /tools/scan/rate_limit } } }

  - name: authentication and refusals still hold
    steps:
      - { call: quote, as: stranger, expect: refuse, client: { status: 401 } }
      - { body: "[]", expect: refuse }

  - name: shadow counters are kept apart from enforced ones
    defaults: { call: shared }
    steps: [{ as: trial }, { as: live }, { as: live, expect: deny }]

  - name: a shadow predicate is logged while the rules beside it are enforced
    defaults: { as: live, call: buy }
    steps:
      - { args: { quantity: 10 } }
      - { args: { quantity: 11 }, audit: { shadow: &predicate { decision: deny, rule: /tools/buy/deny_if/0 } } }
      - { args: { quantity: 101 }, expect: deny, rule: /tools/buy/deny_if/1, audit: { shadow: *predicate } }

  - name: a shadow limit is logged while the limit beside it is enforced
    defaults: { as: live, call: scan }
    steps:
      - {}
      - audit: { shadow: &limit { decision: deny, rule: /tools/scan/limits/0 } }
      - { expect: deny, rule: /tools/scan/limits/1, audit: { shadow: *limit } }

# Limits that count each tool apart, where the caller chooses the tool's name.
config:
  version: "1"
  ledger_timeout_ms: 30000
  policies:
    open:
      default: allow
      tools:
        "search_*": { rate_limit: 1/minute }
        "shared_*": { rate_limit: { max: 5, window: hour, scope: server } }
        getQuote: { rate_limit: 1/minute }
        getquote: { rate_limit: 1/minute }
  grants:
    ann: { policy: open, token_sha256: !token ann }
    bob: { policy: open, token_sha256: !token bob }

defaults: { as: ann }

scenarios:
  - name: every spelling of a tool has one counter
    steps:
      - { call: search_Web, expect: allow }
      - { expect: deny, each: [{ call: search_web }, { call: search_WEB }, { call: "search_web " }, { call: search_Web }] }
      - { call: search_news, expect: allow }

  - name: two tools that the policy names have a counter each, however alike they are
    steps:
      - { expect: allow, each: [{ call: getQuote }, { call: getquote }] }
      - { expect: deny, each: [{ call: getQuote }, { call: getquote }] }

  - name: a caller who invents names uses up only its own share of a server's account
    steps:
      - { call: shared_a$n, expect: { allow: 125 } }
      - { call: shared_b$n, expect: { allow: 125 } }
      - { call: shared_c$n, expect: { allow: 125 } }
      - { call: shared_d$n, expect: { allow: 125 } }
      - { call: shared_more, expect: deny, client: { says: already counts 500 tools }, audit: { cause: ledger_full } }
      - { call: shared_a1, expect: allow }
      - { call: shared_more, as: bob, expect: allow }
      - { call: shared_more, expect: allow }

# An approval does not stop the clock: a call is judged again when it runs.
config:
  version: "1"
  default: deny
  tools:
    sign_off: { remember: [{ as: signed, for: 1h }] }
    revoke: { forget: [{ as: signed }] }
    deploy:
      action: require_approval
      approval: { wait: 10s }
      require: [{ conditions: [{ path: memory.signed, op: exists }] }]
      forget: [{ as: signed }]
    trade:
      action: require_approval
      require: [{ conditions: [{ path: now, op: during, value: { from: "09:00", to: "16:00", zone: UTC } }] }]

needs: [approvals]

scenarios:
  - name: a held call is judged by the notes as they are when it is approved
    needs: [real_clock]
    steps:
      - { call: sign_off, expect: allow }
      - call: deploy
        held: [{ call: revoke, expect: allow }, &approve { admin: POST approvals/$approval/approve }]
        expect: deny
        rule: /tools/deploy/require/0
      # The approval was not used up.
      - { call: sign_off, expect: allow }
      - { call: deploy, expect: allow }
      - { call: deploy, expect: deny }

  - name: a call that was approved in market hours does not run after them
    needs: [clock]
    steps:
      - { at: 2040-01-02T15:59:00Z }
      - { call: trade, expect: approve }
      - *approve
      - { advance: 60 }
      - { call: trade, expect: deny, rule: /tools/trade/require/0 }

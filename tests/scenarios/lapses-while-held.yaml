# The same as lapses.yaml, for a call that is held until a person decides.
needs: [approvals, real_clock]
config:
  version: "1"
  issuers: { https://login.test: {} }
  policies:
    desk:
      default: deny
      tools:
        reset: { action: require_approval, approval: { wait: 25s } }
  grants:
    staff: { policy: desk, jwt: { audience: mcp } }
    ann: { policy: desk, token_sha256: !token ann }

scenarios:
  - name: a held call does not run once its token has expired, and its approval is not lost
    defaults: { call: reset, args: { id: 1 }, jwt: { iss: "https://login.test", aud: mcp, sub: eve } }
    steps:
      - jwt_lasts: 4
        held: [{ advance: 4 }, { admin: POST approvals/$approval/approve }]
        expect: refuse
        client: { status: 401 }
      - { jwt_lasts: 600, expect: allow }

  - name: a freeze ends a held call, and leaves no request behind
    steps:
      - { as: ann, call: reset, args: { id: 2 }, held: [{ admin: POST freeze, send: { grant: ann } }], expect: deny, rule: /freeze, audit: { cause: frozen } }
      - { admin: GET approvals, json: { approvals: [] } }
      # With no credentials to protect, the protocol's own traffic still passes.
      - { as: ann, rpc: ping, expect: allow }

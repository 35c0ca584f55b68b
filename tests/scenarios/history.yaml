# Rules that tie a call to the caller's earlier ones.
config:
  version: "1"
  servers: { broker: {} }
  policies:
    desk:
      default: allow
      tools:
        read_repository:
          deny_if: [{ conditions: [{ path: args.name, op: eq, value: forbidden }] }]
        post:
          not_after:
            - tools: [read_repository]
              within: 1h
              where: [{ path: args.private, op: eq, value: true }]
              when: [{ path: args.public, op: eq, value: true, default: true }]
        deploy: { only_after: [{ tools: [run_tests], within: 3s }] }
        once: { not_after: [{ tools: [once], within: 1h }] }
  grants:
    ann: { policy: desk, token_sha256: !token ann }
    bob: { policy: desk, token_sha256: !token bob }

defaults: { as: ann, expect: allow }

scenarios:
  - name: only an earlier call that was let through and fits `where` counts
    steps:
      - { call: read_repository, args: { private: false }, session: one }
      - { call: read_repository, args: { private: true, name: forbidden }, expect: deny }
      - { call: post, session: one }
      - { call: read_repository, args: { private: true }, session: one }
      - call: post
        expect: deny
        rule: /tools/post/not_after/0
        client: { retry_after: !range 3500..3660 }
        each: [{ session: one }, { session: two }, {}]
      - { call: post, args: { public: false } }
      - { call: post, as: bob }

  - name: a read that may have been private counts
    steps:
      - { call: read_repository, args: { private: "yes" }, as: bob }
      - { call: post, as: bob, expect: deny }

  - name: the hour passes
    needs: [clock]
    steps:
      - { advance: 3500 }
      - { call: post, expect: deny }
      - { advance: 200 }
      - { call: post }

  - name: only_after wants a recent call by the same caller
    steps:
      - { call: deploy, expect: deny, rule: /tools/deploy/only_after/0, client: { says: Call run_tests first } }
      - { call: run_tests }
      - { call: deploy }
      - { call: deploy, as: bob, expect: deny }
      - { advance: 3.2 }
      - { call: deploy, expect: deny }

  - name: calls at the same moment cannot miss each other
    steps:
      - { call: once, expect: { allow: 1, deny: 29 } }

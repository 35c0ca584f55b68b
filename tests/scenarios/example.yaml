# An example policy, as it stands in examples/.
config:
  version: "1"
  servers: { github: {} }
  policies: { example: !file examples/policies/private-repositories.yaml }
  grants:
    ann: { policy: example, token_sha256: !token ann }

scenarios:
  - name: nothing is posted publicly after a private repository is read, in any session
    defaults: { as: ann, call: create_issue, args: { repo: acme/sdk }, expect: allow }
    steps:
      - { session: one }
      - { call: get_file_contents, args: { repo: acme/payroll }, session: one }
      - { expect: deny, each: [{ session: one }, { session: two }, {}] }
      - { args: { repo: acme/roadmap }, session: two }

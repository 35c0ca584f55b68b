# A grant that spans servers is one caller, with a policy for each.
config:
  version: "1"
  server: mail
  servers: { bank: {}, mail: {}, repos: {} }
  policies:
    repos: { default: deny, tools: { read: {} } }
    mail: { default: deny, tools: { send: { rate_limit: 1/hour } } }
  grants:
    assistant: { servers: { repos: repos, mail: mail }, token_sha256: !token assistant }
    elsewhere: { servers: { repos: mail, bank: mail }, token_sha256: !token elsewhere }

defaults: { path: /mcp/mail, as: assistant }

scenarios:
  - name: on each server it is judged by its policy there
    steps:
      - { call: read, expect: deny, rule: /default }
      - { call: send, expect: allow, audit: { server: mail, grant: assistant } }
      - { call: send, expect: deny, rule: /tools/send/rate_limit }

  - name: its token opens no other server
    steps:
      - { call: send, as: elsewhere, expect: refuse, client: { status: 401 } }

# A server that needs each user's own token.
config:
  version: "1"
  servers: { broker: { pass_authorization: true } }
  policies: { open: { default: allow } }
  grants:
    ann: { policy: open, token_sha256: !token ann }

defaults: { call: quote }

scenarios:
  - name: the user's token reaches the server, and the grant's does not
    steps:
      - headers: { authorization: Bearer users-own, toolweir-authorization: Bearer test-token-ann }
        expect: allow
        upstream: { headers: { authorization: Bearer users-own, toolweir-authorization: null } }
        audit: { grant: ann }

  - name: the server's challenge reaches the client
    steps:
      - headers: { toolweir-authorization: Bearer test-token-ann }
        answer: { status: 401, headers: { www-authenticate: &challenge 'Bearer resource_metadata="https://broker.test/m"' } }
        expect: allow
        client: { headers: { www-authenticate: *challenge } }

  - name: a grant's token in Authorization opens nothing, as it would be passed on
    steps:
      - { as: ann, expect: refuse, client: { status: 401, says: Toolweir-Authorization } }

# A server whose own URL has a query.
config: { version: "1", default: allow }
server_query: read_only=true

scenarios:
  - name: a client's query is refused, and neither query is dropped unseen
    defaults: { call: quote }
    steps:
      - { expect: allow }
      - { path: "/mcp?read_only=false", expect: refuse, client: { says: takes no query }, audit: { cause: query } }

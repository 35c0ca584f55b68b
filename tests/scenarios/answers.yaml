# What is judged by which rule, and what the client is told.
config:
  version: "1"
  servers: { broker: {} }
  policies:
    closed:
      version: "1"
      default: deny
      hide: [admin_*]
      tools:
        quote: {}
        admin_reset: {}
        wipe: { action: deny, reason: 'Results "cannot" be <recovered>.' }
        note: { allowed_args: [text] }
        buy:
          require: [{ conditions: [{ path: args.type, op: eq, value: limit }], on_deny: Limit orders only. }]
          deny_if: [{ conditions: [{ path: args.quantity, op: gt, value: 100 }] }]
        mine: { require: [{ conditions: [{ path: args.owner, op: eq, value_from: caller.id }] }] }
      resources: { allow: ["file:///docs/*"], deny: ["file:///docs/private/*"] }
      prompts: { allow: [review*], deny: [review_salaries] }
      methods: { allow: [acme/*], deny: [acme/shutdown] }
    empty: { version: "1", default: deny }
    open: { version: "1", default: allow, hide: [admin_*] }
  grants:
    closed: { server: broker, policy: closed, token_sha256: !token closed }
    empty: { server: broker, policy: empty, token_sha256: !token empty }
    open: { server: broker, policy: open, token_sha256: !token open }

defaults: { as: closed }

scenarios:
  - name: an allowed call is forwarded byte for byte, in either era and however it is cut up
    steps:
      - body: "\r\n{ \"params\" : {\"arguments\":{\"n\":1.50E+3,\"big\":123456789012345678901234567890,\"s\":\"\\u00e9é\\/😀\"},\n\t\"name\":\"quote\"}, \"x-extra\":[], \"method\":\"tools/call\",\"id\":\"a\",\"jsonrpc\":\"2.0\" }\n"
        answer: { json: '{ "result": {"n": 1.0e2}, "id": "a", "jsonrpc": "2.0" }' }
        expect: allow
        rule: /tools/quote
        each: [{}, { session: s1 }, { split: 1 }, { split: 50 }]

  - name: no byte of a denied call reaches the server, however it is cut up
    steps:
      - { call: wipe, expect: deny, each: [{ split: 1 }, { split: 50 }, { session: s1 }, { path: "/mcp?a=b" }] }

  - name: a denied call is a tool error that names its rule and says what was wrong
    defaults: { expect: deny, client: { retry_after: null } }
    steps:
      - { call: unnamed, rule: /default, client: { says: unnamed } }
      - { call: wipe, rule: /tools/wipe/action, client: { says: 'Results "cannot" be <recovered>.' } }
      - { call: note, args: { text: a, force: true }, rule: /tools/note/allowed_args, client: { says: force } }
      - { call: buy, args: { type: market }, rule: /tools/buy/require/0, client: { says: Limit orders only. } }
      - { call: buy, args: { type: limit, quantity: 101 }, rule: /tools/buy/deny_if/0, client: { says: !re "quantity.*100" } }
      - { call: buy, args: { type: limit, quantity: lots }, rule: /tools/buy/deny_if/0, client: { says: !re number } }
      - { call: buy, args: { type: limit, quantity: 100 }, expect: allow }

  - name: a denial echoes the exact text of the id
    defaults: { expect: deny }
    steps:
      - { body: [&id '{"jsonrpc":"2.0","id":', "9007199254740993", &wipe ',"method":"tools/call","params":{"name":"wipe"}}'], client: { contains: '"id":9007199254740993' } }
      - { body: [*id, "0", *wipe], client: { contains: '"id":0' } }
      - { body: [*id, "-7", *wipe], client: { contains: '"id":-7' } }
      - { body: [*id, '""', *wipe], client: { contains: '"id":""' } }
      - { body: [*id, '"\u0061\"é"', *wipe], client: { contains: '"id":"\u0061\"é"' } }

  - name: a tool's name stays text in the denial and the log
    steps:
      - { call: "x\"}],\"isError\":false,\r\n\\ %s %RESPONSE_CODE% \0", expect: deny, rule: /default }

  - name: under default deny a hidden tool gets exactly what an unnamed tool gets
    defaults: { call: admin_reset, expect: deny }
    steps:
      - { as: empty, rule: /default }
      - { as: closed, rule: /hide/0, client: { same_as_last: true } }

  - name: under default allow a hidden tool is unknown
    defaults: { as: open, expect: deny, client: { code: -32602, lacks: [toolweir, hide] } }
    steps:
      - { call: admin_reset, rule: /hide/0, client: { messages: [{ error: { message: "Unknown tool: admin_reset" } }] } }
      - { call: Admin_Reset }

  - name: a rule can compare an argument with the caller
    steps:
      - { call: mine, args: { owner: closed }, expect: allow }
      - { call: mine, args: { owner: open }, expect: deny }

  - name: the protocol's own messages pass a policy that allows nothing
    steps:
      - as: empty
        expect: allow
        each:
          - { rpc: initialize, era: legacy, params: { protocolVersion: "2025-11-25", capabilities: {} } }
          - { rpc: ping }
          - { rpc: server/discover }
          - { rpc: logging/setLevel, params: { level: debug } }
          - { rpc: tools/list }
          - { rpc: prompts/list }
          - { rpc: resources/list }
          - { rpc: resources/templates/list }
          - { rpc: resources/unsubscribe, params: { uri: "file:///any" } }
          - { rpc: tasks/get, params: { taskId: t1 } }
          - { rpc: tasks/cancel, params: { taskId: t1 } }
          - { rpc: subscriptions/listen, params: { notifications: { toolsListChanged: true } } }
          - { rpc: notifications/initialized, session: s1 }
          - { rpc: notifications/cancelled, params: { requestId: 1 } }
          - { body: '{"jsonrpc":"2.0","id":7,"result":{"action":"accept"}}', session: s1 }
          - { body: '{"jsonrpc":"2.0","id":7,"error":{"code":-1,"message":"No."}}', session: s1 }
          - { http: GET, session: s1 }
          - { http: DELETE, session: s1 }

  - name: with grants nobody may list tasks, which could be another caller's
    steps:
      - { rpc: tasks/list, expect: deny, each: [{ as: closed }, { as: open }] }

  - name: reads and subscriptions obey the resource rules
    steps:
      - each: &reads [{ rpc: resources/read }, { rpc: resources/subscribe }]
        params: { uri: "file:///docs/a.md" }
        expect: allow
        audit: { target: "file:///docs/a.md" }
      - { each: *reads, params: { uri: "file:///docs/private/a.md" }, expect: deny, rule: /resources/deny/0 }
      - { each: *reads, params: { uri: "file:///etc/passwd" }, expect: deny, rule: /default }

  - name: a resource cannot be reached by another spelling of its URI
    steps:
      - rpc: resources/read
        expect: deny
        each:
          - params: { uri: "file:///docs/PRIVATE/a.md" }
          - params: { uri: "file:///docs//private/a.md" }
          - params: { uri: "file:///docs/%70rivate/a.md" }
          - params: { uri: "file:///docs/%2570rivate/a.md" }
          - params: { uri: "file:///docs/./private/a.md" }
          - params: { uri: "file:///docs/../etc/passwd" }
          - params: { uri: 'file:///docs/..\etc' }
          - params: { uri: "file:///docs/a%00.md" }
          - params: { uri: "file:///docs/%ff" }

  - name: one denied resource denies a whole subscriptions/listen
    defaults: { rpc: subscriptions/listen }
    steps:
      - { params: { notifications: { resourceSubscriptions: ["file:///docs/a", "file:///docs/b"] } }, expect: allow }
      - params: { notifications: { resourceSubscriptions: ["file:///docs/a", "file:///docs/private/b"] } }
        expect: deny
        rule: /resources/deny/0

  - name: prompts obey the prompt rules
    defaults: { rpc: prompts/get }
    steps:
      - { params: { name: review_code }, expect: allow, audit: { target: review_code } }
      - { params: { name: review_salaries }, expect: deny, rule: /prompts/deny/0 }
      - { params: { name: review_SALARIES }, expect: deny, rule: /prompts/deny/0 }
      - { params: { name: Review_code }, expect: deny, rule: /default }

  - name: completions obey the rules of what they complete
    defaults: { rpc: completion/complete }
    steps:
      - { params: { ref: { type: ref/prompt, name: review_code } }, expect: allow }
      - { params: { ref: { type: ref/prompt, name: review_salaries } }, expect: deny, rule: /prompts/deny/0 }
      - { params: { ref: { type: ref/resource, uri: "file:///docs/{name}" } }, expect: allow }
      - { params: { ref: { type: ref/resource, uri: "file:///docs/private/{name}" } }, expect: deny, rule: /resources/deny/0 }

  - name: any other method obeys the method rules, then the default
    steps:
      - { rpc: acme/status, expect: allow }
      - { rpc: acme/shutdown, expect: deny, rule: /methods/deny/0 }
      - { rpc: skills/get, expect: deny, rule: /default }
      - { rpc: skills/get, as: open, expect: allow }

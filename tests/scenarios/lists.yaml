# Filtering lists. Everything that must stay out of sight is named secret.
config:
  version: "1"
  max_response_bytes: 4096
  servers: { broker: {} }
  policies:
    filtering:
      version: "1"
      default: allow
      hide: [secret*]
      tools: { wipe: { action: deny }, scan: { rate_limit: 1/hour } }
      resources: { deny: ["file:///secret/*"] }
      prompts: { deny: [secret*] }
    closed: { version: "1", default: deny, tools: { quote: {} }, resources: { allow: ["file:///docs/*"] } }
    tidy:
      version: "1"
      default: deny
      hide_denied: true
      tools:
        secret_wipe: { action: deny }
        scan: { rate_limit: 1/hour }
        buy: { deny_if: [{ conditions: [{ path: args.quantity, op: gt, value: 1 }] }] }
  grants:
    filtering: { server: broker, policy: filtering, token_sha256: !token filtering }
    closed: { server: broker, policy: closed, token_sha256: !token closed }
    tidy: { server: broker, policy: tidy, token_sha256: !token tidy }

defaults: { as: filtering, expect: allow, client: { lacks: secret } }

scenarios:
  - name: hidden tools leave the list, wherever they stand, and denied ones stay
    defaults: { rpc: tools/list }
    steps:
      - answer: { json: &list '{"jsonrpc":"2.0","id":1,"result":{"tools":[{"name":"secret_a"},{"name":"é😀"},{"name":"secret_b"},{"name":"wipe"},{"name":"secret_c"}]}}' }
        client: { body: &filtered '{"jsonrpc":"2.0","id":1,"result":{"tools":[{"name":"é😀"},{"name":"wipe"}]}}' }
        each: [{}, { session: s1 }, { answer: { split: 1 } }, { answer: { headers: { content-type: "Application/JSON; charset=utf-8" } } }]

  - name: a hidden tool is recognised however the server spells the list
    defaults: { rpc: tools/list, client: { messages: [{ result: { tools: [{ name: quote }] } }] } }
    steps:
      - answer: { json: '{"result":{"tools":[{"title":"x","name":"\u0073ecret"},{"name":"quote"}]},"id":1,"jsonrpc":"2.0"}' }
      - answer: { json: '{"jsonrpc":"2.0","id":1,"r\u0065sult":{"t\u006fols":[{"n\u0061me":"secret"},{"name":"quote"}]}}' }
      - answer: { json: "{\n \"jsonrpc\": \"2.0\", \"id\": 1,\n \"result\": { \"tools\": [\n  { \"name\": \"quote\" } ,\n  { \"name\": \"secret\" }\n ] }\n}\n" }

  - name: a list with nothing to hide is unchanged, whatever its entries mention
    steps:
      - rpc: tools/list
        answer: { json: '{ "jsonrpc":"2.0", "id":1, "result":{"tools":[ {"name":"a","inputSchema":{"name":"secret","tools":[{"name":"secret"}]}} ]}}' }
        client: { lacks: [] }

  - name: resources, templates and prompts are filtered, in JSON and in SSE
    steps:
      - rpc: resources/list
        client: { messages: [{ result: { resources: [{ uri: "file:///docs/a" }] } }] }
        each:
          - answer: { json: &resources '{"jsonrpc":"2.0","id":1,"result":{"resources":[{"uri":"file:///secret/a","name":"a"},{"uri":"file:///docs/a","name":"a"},{"uri":"file:///docs/../secret/b","name":"b"}]}}' }
          - answer: { sse: ["data: ", *resources, "\n\n"] }
          - { answer: { json: *resources }, as: closed }
      - rpc: resources/templates/list
        client: { messages: [{ result: { resourceTemplates: [{ uriTemplate: "file:///docs/{name}" }] } }] }
        each:
          - answer: { json: &templates '{"jsonrpc":"2.0","id":1,"result":{"resourceTemplates":[{"uriTemplate":"file:///secret/{name}","name":"a"},{"uriTemplate":"file:///docs/{name}","name":"b"}]}}' }
          - answer: { sse: ["data: ", *templates, "\n\n"] }
      - rpc: prompts/list
        client: { messages: [{ result: { prompts: [{ name: review }] } }] }
        each:
          - answer: { json: &prompts '{"jsonrpc":"2.0","id":1,"result":{"prompts":[{"name":"review"},{"name":"secret_plan"}]}}' }
          - answer: { sse: ["data: ", *prompts, "\n\n"] }
          - { answer: { json: *prompts }, as: closed, client: { messages: [{ result: { prompts: [] } }] } }

  - name: under default deny, tools that are merely not permitted stay listed
    steps:
      - { as: closed, rpc: tools/list, answer: { json: '{"jsonrpc":"2.0","id":1,"result":{"tools":[{"name":"quote"},{"name":"wipe"}]}}' } }

  - name: hide_denied hides what can never be called, and a spent quota hides nothing
    defaults: { as: tidy }
    steps:
      - { call: scan }
      - { call: scan, expect: deny }
      - rpc: tools/list
        answer: { json: '{"jsonrpc":"2.0","id":1,"result":{"tools":[{"name":"secret_wipe"},{"name":"scan"},{"name":"secret_unnamed"},{"name":"buy"}]}}' }
        client: { messages: [{ result: { tools: [{ name: scan }, { name: buy }] } }] }

  - name: a list that may be filtered is private, and cached for a minute at most
    defaults: { rpc: tools/list }
    steps:
      - answer: { json: '{"jsonrpc":"2.0","id":1,"result":{"ttlMs":3600000,"tools":[{"name":"secret"}],"cacheScope":"public"}}' }
        client: { body: '{"jsonrpc":"2.0","id":1,"result":{"ttlMs":60000,"tools":[],"cacheScope":"private"}}' }
      - answer: { json: '{"jsonrpc":"2.0","id":1,"result":{"cacheScope":"public","tools":[{"name":"a"}],"ttlMs":1e9}}' }
        client: { body: '{"jsonrpc":"2.0","id":1,"result":{"cacheScope":"private","tools":[{"name":"a"}],"ttlMs":60000}}' }
      - answer: { json: '{"jsonrpc":"2.0","id":1,"result":{"tools":[],"cacheScope":"private","ttlMs":5000}}' }

  - name: an event is filtered whatever its line endings, and wherever its chunks are cut
    defaults: { rpc: tools/list, client: { messages: [&shown { id: 1, result: { tools: [{ name: é😀 }, { name: wipe }] } }] } }
    steps:
      - answer: { sse: ["event: message\nid: e1\ndata: ", *list, "\n\n"] }
        client: { contains: [*filtered, "id: e1", "event: message"] }
        each: &cuts [{}, { answer: { split: 1 } }, { answer: { split: 7 } }]
      - { answer: { sse: ["data:", *list, "\r\nid: e1\r\n\r\n"] }, client: { contains: "id: e1" }, each: *cuts }
      - { answer: { sse: ["data: ", *list, "\r\r"] }, each: *cuts }
      - { answer: { sse: [!hex ef bb bf, "data: ", *list, "\n\n"] }, each: *cuts }
      - answer:
          sse: "data: {\"jsonrpc\":\"2.0\",\"id\":1,\"result\":{\"tools\":[\r\n: comment\r\ndata: {\"name\":\"é😀\"},{\"name\":\r\ndata: \"secret\"},\r\ndata\r\ndata: {\"name\":\"wipe\"}]}}\r\n\r\n"
        each: *cuts

  - name: a filtered stream goes event by event, not when it ends
    steps:
      - rpc: tools/list
        answer:
          sse:
            - "id: e0\nretry: 500\ndata:\n\n"
            - await: "id: e0"
            - &log "data: {\"jsonrpc\":\"2.0\",\"method\":\"notifications/message\"}\n\n"
            - await: notifications/message
            - "data: "
            - *list
            - "\n\n"
            - await: wipe
        client: { messages: [{ method: notifications/message }, *shown], contains: "retry: 500" }

  - name: a stream may be longer than max_response_bytes if each event is not
    steps:
      - { http: GET, session: s1, answer: { sse: { text: *log, times: 200 } } }

  - name: a list replayed on a legacy GET is filtered
    steps:
      - http: GET
        headers: { last-event-id: e0 }
        answer: { sse: ["id: e1\ndata: ", *list, "\n\nid: e2\ndata: ", *prompts, "\n\n"] }
        client: { messages: [*shown, { result: { prompts: [{ name: review }] } }] }
        each: [{ session: s1 }, { era: modern }]

  - name: a list that comes out on another legacy POST with the same id is filtered
    steps:
      - client: { messages: [*shown] }
        each:
          - { call: quote, session: s1, answer: { sse: ["data: ", *list, "\n\n"] } }
          - { rpc: ping, session: s1, answer: { json: *list } }
          - { call: quote, session: s1, era: modern, answer: { json: *list } }
          - { call: quote, headers: { mcp-protocol-version: null }, answer: { json: *list } }

  - name: a tool's own result is never taken for a list
    defaults: { call: inventory, client: { lacks: [] } }
    steps:
      - answer: { json: *list }
      - { session: s1, answer: { json: '{"jsonrpc":"2.0","id":1,"result":{"content":[],"structuredContent":{"tools":[{"name":"secret"}]}}}' } }

  - name: subscriptions/listen is never waited for, even if it is labelled as JSON
    steps:
      - rpc: subscriptions/listen
        params: { notifications: { toolsListChanged: true } }
        answer: { sse: [*log, { await: notifications/message }, { hang_up: client }] }
        each:
          - {}
          - { answer: { headers: { content-type: application/json } } }
          - { answer: { headers: { content-type: application/json } }, session: s1 }

  - name: the server is asked not to compress what must be read
    steps:
      - headers: { accept-encoding: "gzip, br" }
        upstream: { headers: { accept-encoding: identity } }
        each: [{ rpc: tools/list }, { call: quote, session: s1 }, { http: GET, session: s1 }]

  - name: a list that cannot be read becomes an error that names the cause
    defaults: { rpc: tools/list, expect: unreadable }
    steps:
      - { answer: { json: !gzip '{"result":{"tools":[{"name":"secret"}]}}', headers: { content-encoding: x-gzip } }, client: { says: !re encod|compress, headers: { content-encoding: null } } }
      - answer: { json: '{"jsonrpc":"2.0","id":1,"result":{"tools":[{"name":"secret"}]' }
      - answer: { json: '{"jsonrpc":"2.0","id":1,"result":{"tools":[{"name":"secret","n":NaN}]}}' }
      - answer: { json: '{"jsonrpc":"2.0","id":1,"result":{"tools":[{"name":"secret"}],"tools":[]}}' }
      - answer: { json: ['{"jsonrpc":"2.0","id":1,"result":{}}', *list] }
      - answer: { json: ["data: ", *list, "\n\n"] }
      - answer: { sse: ["data: ", *list, "}\n\n"] }

  - name: a list in a shape that no server should send is never passed raw
    defaults: { rpc: tools/list, expect: withheld }
    steps:
      - answer: { json: ["[", *list, "]"] }
      - answer: { json: [!hex ef bb bf, *list] }
      - answer: { json: *list, headers: { content-type: text/plain } }
      - answer: { json: *list, headers: { content-type: null } }
      - answer: { json: *list, status: 500 }
      - answer: { json: '{"jsonrpc":"2.0","id":1,"result":{"tools":[{"name":"a","name":"secret"}]}}' }
      - answer: { json: '{"jsonrpc":"2.0","id":1,"result":{"tools":[{"name":["secret"]}]}}' }
      - answer: { json: '{"jsonrpc":"2.0","id":1,"result":{"tools":{"0":{"name":"secret"}}}}' }
      - answer: { json: '{"jsonrpc":"2.0","id":2,"result":{"tools":[{"name":"secret"}]}}' }
      - answer: { sse: ["event: other\ndata: ", *list, "\n\n"] }
      - answer: { sse: ["data: ", *list] }
      - answer: { sse: ["data: ", *list, "\n"] }

  - name: a list over max_response_bytes becomes an error that names the limit
    defaults: { rpc: tools/list, expect: unreadable, client: { says: !re "4,?096|4 KiB" } }
    steps:
      - { answer: { json: [*list, { text: " ", times: 5000 }] }, each: [{}, { answer: { split: 1000 } }] }
      - { answer: { sse: ["data: ", *list, { text: " ", times: 5000 }, "\n\n"] }, each: [{}, { answer: { split: 1000 } }] }

  - name: the server's own errors pass where a list was expected
    defaults: { rpc: tools/list, session: s1 }
    steps:
      - answer: { json: '{"jsonrpc":"2.0","id":1,"error":{"code":-32601,"message":"No tools here"}}' }
      - answer: { status: 404, json: '{"jsonrpc":"2.0","id":null,"error":{"code":-32001,"message":"No session"}}' }
      - answer: { status: 404, json: Session not found, headers: { content-type: text/plain } }
      - answer: { status: 404 }
      - answer: { lost: true }

# Calls that wait for a person. `$approval` is the id in the last audit line that had one.
needs: [approvals]
config:
  version: "1"
  servers: { broker: {} }
  policies:
    desk:
      default: deny
      tools:
        reset: &asks { action: require_approval, reason: Results cannot be recovered. }
        rush: *asks
        brief: { action: require_approval, approval: { expires: 3s } }
        wire: { action: require_approval, approval: { approvers: [ada] } }
        held: { action: require_approval, approval: { wait: 10s } }
        held_briefly: { action: require_approval, approval: { wait: 1s } }
        send_draft: { action: require_approval, approval: { void_after: [edit_*] } }
        edit_draft: {}
        search: { action: require_approval }
        buy, interview:
          approve_if: [{ conditions: [{ path: args.amount, op: gt, value: 100 }] }]
          deny_if: [{ conditions: [{ path: args.symbol, op: eq, value: MEME }] }]
        buy: { limits: [{ counter: spend, window: day, max: 1000, increment_from: args.amount }] }
        interview: { limits: [{ counter: fees, window: day, max: 500, increment_from: args.amount }] }
  grants:
    ann: { policy: desk, token_sha256: !token ann }
    bob: { policy: desk, token_sha256: !token bob }
    dan: { policy: desk, token_sha256: !token dan }
    cat: { policy: desk, token_sha256: !token cat }
  admins:
    vera: { role: viewer, token_sha256: !token vera }
    ada: { role: approver, token_sha256: !token ada }

defaults: { as: ann }

scenarios:
  - name: an approval releases the same call once
    defaults: { call: reset, args: { id: 7, note: "<b>é</b>" } }
    steps:
      - { expect: approve, rule: /tools/reset/action, client: { says: !re "approval id is [0-9a-f]{16}.*identical arguments" } }
      - { expect: approve, audit: { approval: $approval } }
      - admin: GET approvals?state=pending
        json: { approvals: [{ tool: reset, grant: ann, arguments: '{"id":7,"note":"<b>é</b>"}', reason: Results cannot be recovered. }] }
      - &approve { admin: POST approvals/$approval/approve, json: { state: approved } }
      - { expect: allow, audit: { approval: $approval } }
      - { expect: approve, audit: { approval: !re "^[0-9a-f]{16}$" } }

  - name: 20 concurrent retries after one approval run the tool once
    defaults: { call: rush }
    steps:
      - { expect: approve }
      - *approve
      - { expect: { allow: 1, approve: 19 } }

  - name: changed arguments, another tool or another caller run nothing
    steps:
      - { call: reset, args: &approved { id: 8, all: false }, expect: approve }
      - *approve
      - call: reset
        args: *approved
        expect: approve
        each: [{ args: { id: 9 } }, { args: { all: true } }, { args: { more: null } }, { call: rush }, { as: bob }]
      # The same arguments, spelt another way.
      - body: '{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"arguments":{ "all":false, "\u0069d":8.0 },"name":"reset"}}'
        expect: allow

  - name: an approval that has expired runs nothing
    defaults: { call: brief }
    steps:
      - { expect: approve }
      - *approve
      - { advance: 3.1 }
      - { admin: GET approvals/$approval, status: 404 }
      - { expect: approve }

  - name: a refusal carries its reason, and cannot be approved away
    defaults: { call: reset, args: { id: 10 } }
    steps:
      - { expect: approve }
      - { admin: POST approvals/$approval/deny, by: ada, send: { reason: Not during the audit }, json: { decided_by: ada } }
      - { expect: deny, client: { says: "Not during the audit." } }
      - { admin: POST approvals/$approval/approve, status: 409 }
      - { expect: deny }

  - name: only an approver whom the policy names may approve, and never a grant
    defaults: { call: wire }
    steps:
      - { expect: approve }
      - { admin: POST approvals/$approval/approve, by: ann, status: 401 }
      - { admin: POST approvals/$approval/approve, by: vera, status: 403 }
      - { admin: POST approvals/$approval/approve, status: 403 }
      - { admin: GET approvals/$approval/approve, by: ada, status: 405 }
      - { expect: approve }
      - { admin: POST approvals/$approval/approve, by: ada }
      - { expect: allow }

  - name: nobody is asked about a call that would be denied, and waiting costs nothing
    defaults: { call: buy }
    steps:
      - { args: { amount: 500, symbol: MEME }, expect: deny, audit: { approval: null } }
      - { args: { amount: 1001 }, expect: deny, rule: /tools/buy/limits/0, audit: { approval: null } }
      - { args: { amount: 950 }, expect: approve, repeat: 2 }
      - *approve
      - { args: { amount: 100 }, expect: allow }
      # On release the call is judged again, and no longer fits.
      - { args: { amount: 950 }, expect: deny, rule: /tools/buy/limits/0 }

  - name: a quick decision completes the call that is held
    needs: [real_clock]
    defaults: { call: held }
    steps:
      - { args: { n: 1 }, held: [*approve], expect: allow }
      - args: { n: 2 }
        held: [{ admin: POST approvals/$approval/deny, send: { reason: No. } }]
        expect: deny

  - name: the retry of a call that ran while it was held is told so, and is no second call
    needs: [real_clock]
    defaults: { call: held, args: { n: 3 } }
    steps:
      - { held: [*approve], expect: allow }
      - { expect: deny, client: { says: has not been sent a second time }, audit: { approval: $approval } }
      - held:
          - { admin: GET approvals/$approval, json: { reason: !re "already let through at" } }
          - { admin: POST approvals/$approval/deny }
        expect: deny

  - name: a held call that asks for a task gets its approval's id in an error
    steps:
      - rpc: tools/call
        params: { name: search, task: {} }
        era: legacy
        expect: approve
        client: { code: -31001, says: approval id is, contains: toolweir/approval }
        audit: { tool: search }

  - name: an approval covers no spelling that some server would read as another value
    steps:
      - { body: [&search '{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"search","arguments":', '{"id":1234567890123456789,"n":0,"k":1,"K":2}}}'], expect: approve }
      - *approve
      - expect: approve
        each:
          - body: [*search, '{"id":1234567890123456789.0,"n":0,"k":1,"K":2}}}']
          - body: [*search, '{"id":1.234567890123456789e18,"n":0,"k":1,"K":2}}}']
          - body: [*search, '{"id":1234567890123456789,"n":-0.0,"k":1,"K":2}}}']
          - body: [*search, '{"id":1234567890123456789,"n":0,"K":2,"k":1}}}']
      - { body: [*search, '{ "id": 1234567890123456789, "n": 0, "k": 1, "K": 2 }}}'], expect: allow }

  - name: a call that nobody decides on is let go when its wait is over
    steps:
      - { call: held_briefly, expect: approve }

  - name: a call in void_after voids the approval
    steps:
      - { call: send_draft, expect: approve }
      - *approve
      - { call: edit_draft, as: bob, expect: allow }
      - { admin: GET approvals/$approval, json: { state: approved } }
      - { call: edit_draft, expect: allow }
      - { call: send_draft, expect: approve }

  - name: a call in void_after ends an approved call between its rounds
    defaults: { rpc: tools/call, params: { name: send_draft, arguments: { id: 2 } }, audit: { tool: send_draft } }
    steps:
      - { expect: approve }
      - *approve
      - expect: allow
        answer: &asks_for_input { json: '{"jsonrpc":"2.0","id":1,"result":{"resultType":"input_required","requestState":"one"}}' }
      - { params: { name: edit_draft }, expect: allow, audit: { tool: edit_draft } }
      - { params: { requestState: one }, expect: approve }
      - *approve
      - { params: { requestState: one }, expect: allow }

  - name: a freeze ends an approved call between its rounds
    defaults: { as: dan, rpc: tools/call, params: { name: reset }, audit: { tool: reset } }
    steps:
      - { expect: approve }
      - *approve
      - { expect: allow, answer: *asks_for_input }
      - { admin: POST freeze, send: { grant: dan } }
      - { admin: POST unfreeze, send: { grant: dan } }
      - { advance: 4.5 }
      - { params: { requestState: one }, expect: approve }

  - name: arguments too large to show whole are denied
    steps:
      - body: ['{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"reset","arguments":{"a":"', { text: x, times: 17000 }, '"}}}']
        expect: deny
        client: { says: too large to show }

  - name: a tool that elicits input needs one approval and pays once
    defaults: { rpc: tools/call, params: { name: interview, arguments: { amount: 300 } }, audit: { tool: interview } }
    steps:
      - { expect: approve }
      - *approve
      - expect: allow
        answer: { json: '{"jsonrpc":"2.0","id":1,"result":{"resultType":"input_required","requestState":"one"}}' }
      - { params: { requestState: guessed }, expect: deny, rule: /tools/interview/limits/0 }
      - { params: { requestState: one }, as: bob, expect: approve }
      - params: { requestState: one }
        expect: allow
        answer: { sse: "data: {\"jsonrpc\":\"2.0\",\"id\":1,\"result\":{\"resultType\":\"input_required\",\"requestState\":\"two\"}}\n\n" }
      - { params: { requestState: one }, expect: deny }
      - { params: { requestState: two }, expect: allow }
      - { params: { requestState: two }, expect: deny }
      - { admin: GET usage?grant=ann, json: { gauges: [{ counter: fees, used: "300" }, { counter: spend, used: "100" }] } }

  - name: a freeze stops a grant within 5 s, and voids its approvals
    defaults: { as: cat }
    steps:
      - { call: reset, expect: approve }
      - *approve
      - { admin: POST freeze, by: ada, send: { grant: cat }, status: 403 }
      - { admin: POST freeze, send: { grant: cat, reason: runaway } }
      - { advance: 4.5 }
      - { call: edit_draft, expect: deny, rule: /freeze, audit: { cause: frozen }, client: { lacks: runaway } }
      - { call: edit_draft, as: bob, expect: allow }
      - { admin: POST unfreeze, send: { grant: cat } }
      - { admin: POST freeze, send: { server: broker } }
      - { advance: 4.5 }
      - { call: edit_draft, as: bob, expect: deny, rule: /freeze, audit: { cause: frozen } }
      - { admin: POST unfreeze, send: { server: broker } }
      - { advance: 4.5 }
      - { call: edit_draft, expect: allow }
      - { call: reset, expect: approve }

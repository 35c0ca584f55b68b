# `approval: { by: user }`: the client asks its own user, by a round of MCP 2026-07-28.
config:
  version: "1"
  servers: { broker: {} }
  policies:
    desk:
      default: deny
      tools:
        buy, sell, swap, wire, close: { action: require_approval, reason: It is real money., approval: { by: user } }
        buy: { limits: [{ counter: spend, window: day, max: 100, increment_from: args.amount }] }
        quote: {}
  grants:
    ann: { policy: desk, token_sha256: !token ann }
    bob: { policy: desk, token_sha256: !token bob }

defaults:
  as: ann
  params: { _meta: { io.modelcontextprotocol/clientCapabilities: { elicitation: { form: {} } } } }

scenarios:
  - name: the user sees the exact call, and a yes runs it once, with our round blanked
    defaults: { call: buy, args: { amount: 60, note: "é\u202e" } }
    steps:
      - expect: approve
        client: { asks: !re 'It is real money\.\s+Server: broker\sTool: buy\sArguments: \{"amount":60,"note":"é\\u202e"\}' }
        audit: { cause: user_asked }
      - params: &yes
          requestState: toolweir-approval:$approval
          inputResponses: { toolweir/approval: { action: accept, content: { approve: true } } }
        expect: allow
        upstream: &blanked { blanked: [requestState, inputResponses] }
        audit: { approval: $approval }
      - { params: *yes, expect: deny, rule: /tools/buy/limits/0 }

  - name: a yes that has been used asks again
    defaults: { call: sell }
    steps:
      - &asked { expect: approve, client: { asks: !re approval }, audit: { cause: user_asked } }
      - { params: *yes, expect: allow, upstream: *blanked }
      - { params: *yes, expect: approve, client: { asks: !re approval }, audit: { cause: user_asked } }

  - name: a yes is bound to its caller, its arguments and its state
    defaults: { call: swap, args: { amount: 1 }, expect: approve, client: { asks: !re approval }, audit: { cause: user_asked } }
    steps:
      - {}
      - { params: *yes, args: { amount: 2 } }
      - { params: *yes, args: { amount: 2 }, as: bob }
      - params: { requestState: "toolweir-approval:0123456789abcdef", inputResponses: { toolweir/approval: { action: accept, content: { approve: true } } } }

  - name: only an explicit yes counts
    defaults: { call: wire }
    steps:
      - *asked
      - params: { requestState: "toolweir-approval:$approval", inputResponses: { toolweir/approval: { action: decline } } }
        expect: deny
        client: { says: the user did not approve }
        audit: { cause: user_declined }
      - *asked
      - params: { requestState: "toolweir-approval:$approval", inputResponses: { toolweir/approval: { action: accept, content: { approve: "true" } } } }
        expect: deny
        audit: { cause: user_declined }
      - *asked
      - { params: { requestState: "toolweir-approval:$approval" }, expect: deny, audit: { cause: user_declined } }

  - name: a server's own round passes intact
    steps:
      - { call: quote, params: { requestState: the-server's, inputResponses: { pin: { action: accept } } }, expect: allow }

  - name: a client that cannot ask gets the ordinary approval
    needs: [approvals]
    defaults: { call: close, params: { _meta: { io.modelcontextprotocol/clientCapabilities: { elicitation: null } } } }
    steps:
      - { expect: approve, client: { says: approval id is } }
      - { expect: approve, era: legacy, audit: { approval: $approval } }
      - { admin: POST approvals/$approval/approve, json: { state: approved } }
      - { expect: allow }

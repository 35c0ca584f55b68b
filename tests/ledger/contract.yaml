# What every store must do, in version 1 of the wire format and on the store's own clock.
#
#   send, expect    a change, and a pattern for its answer
#   account         which of the case's accounts, if not the main one
#   keep            names for parts of the answer, which later steps use as $name
#   tally           in place of expect: [count, pattern] pairs, all sent at once, numbered by $i
#   sleep           seconds
#
# { times: N, each: X } stands for a list of N, numbered by $i.

parts:
  - &one
    key: counter/enforce/grant//calls/3600s
    window: { rolling: 3600 }
    amount: "1"
    bound: { at_most: "10" }
    advisory: false
    shadow: false
  - &other { <<: *one, key: counter/enforce/grant//other/3600s }
  - &brief { <<: *one, key: counter/enforce/grant//calls/1s, window: { rolling: 1 }, amount: "10" }
  - &fits { counted: [{ fits: {} }] }
  - &over { counted: [{ over: {} }] }
  - &draft
    id: nonce
    server: broker
    grant: bot
    caller: bot
    tool: reset
    arguments: '{"id":1}'
    rule: /tools/reset/action
    reason: a person must approve it
    approvers: null
    void_after: [edit]
    asked_at: 0
    expires_at: 0
    state: pending
    decided_by: null
    note: null
  - &question { caller: caller/bot, digest: d1, draft: *draft, lasts_seconds: 3600 }
  - &ask
    send: { ask: *question }
    expect: { asked: { new: { state: pending } } }
    keep: { id: asked.new.id }
  - &yes { id: $id, approves: true, by: ada, note: null }
  - &approve { send: { decide: *yes }, expect: { decided: { done: { state: approved } } } }
  - &use { caller: caller/bot, uses: $id, voids: [] }
  - &round { round: 1, approval: null, paid: [counter/x] }

cases:
  - name: a counter admits up to its maximum, and says how long to wait
    steps:
      - { send: { charge: [{ <<: *one, amount: "9" }] }, expect: { counted: [{ fits: { used: "0" } }] } }
      - send: { charge: [{ <<: *one, amount: "2" }] }
        expect: { counted: [{ over: { used: "9", wait_ms: !range 3500000..3600000 } }] }
      - { send: { charge: [*one] }, expect: { counted: [{ fits: { used: "9" } }] } }
      - { send: { charge: [*one] }, expect: *over }

  - name: of many charges at once on a new account, exactly the maximum fit
    steps:
      - { send: { charge: [*one] }, tally: [[10, *fits], [90, *over]] }
      - { send: usage, expect: { usage: [{ counter: calls, used: "10", max: "10" }] } }

  - name: amounts are exact decimals
    steps:
      - send: { charge: [{ <<: *one, amount: "0.1", bound: { at_most: "0.3" } }] }
        tally: [[3, *fits], [2, *over]]
      - { send: usage, expect: { usage: [{ used: "0.3" }] } }

  - name: the charges of one operation are all made or none
    steps:
      - send: { charge: [*one, { <<: *other, amount: "11" }] }
        expect: { counted: [{ fits: {} }, { over: { wait_ms: null } }] }
      - { send: usage, expect: { usage: [] } }
      - send: { charge: [*one, { <<: *other, amount: "11", advisory: true }] }
        expect: { counted: [{ fits: {} }, { over: {} }] }
      - { send: usage, expect: { usage: [{ counter: calls, used: "1" }] } }

  - name: a probe sees what was charged, and charges nothing
    steps:
      - { send: { charge: [*one] }, expect: *fits }
      - { send: { probe: [*one] }, tally: [[20, { counted: [{ fits: { used: "1" } }] }]] }

  - name: a refund makes room again
    steps:
      - { send: { charge: [{ <<: *one, amount: "10" }] }, expect: *fits, keep: { slot: counted.0.fits.slot } }
      - send: { refund: [{ key: counter/enforce/grant//calls/3600s, amount: "4", slot: $slot }] }
        expect: done
      - { send: { charge: [*one] }, tally: [[4, *fits], [4, *over]] }

  - name: a charge expires, and its late refund makes no room
    steps:
      - { send: { charge: [*brief] }, expect: *fits, keep: { slot: counted.0.fits.slot } }
      - sleep: 1.1
      - { send: usage, expect: { usage: [] } }
      - { send: { charge: [{ <<: *brief, window: { rolling: 3600 } }] }, expect: *fits }
      - send: { refund: [{ key: counter/enforce/grant//calls/1s, amount: "10", slot: $slot }] }
        expect: done
      - { send: { charge: [*brief] }, expect: *over }

  - name: accounts count apart, whatever their names share
    steps:
      - { account: "a%", send: { charge: [{ <<: *one, amount: "10" }] }, expect: *fits }
      - { account: "A%", send: usage, expect: { usage: [] } }
      - { account: "a%b", send: usage, expect: { usage: [] } }
      - { account: "a", send: usage, expect: { usage: [] } }
      - { account: "a%", send: { charge: [*one] }, expect: *over }

  - name: keys are told apart and ordered by their bytes, and are never syntax
    steps:
      - send:
          charge:
            - { <<: *one, key: "counter/enforce/grant//a/3600s" }
            - { <<: *one, key: "counter/enforce/grant//~/3600s" }
            - { <<: *one, key: "counter/enforce/grant//B/3600s" }
            - { <<: *one, key: "counter/enforce/grant//A/3600s" }
            - { <<: *one, key: "counter/enforce/grant//');--\"\\_*?/3600s" }
            - { <<: *one, key: "countes" }
            - { <<: *one, key: "Counter/x" }
            - { <<: *one, key: "1e3", amount: "10" }
        expect: { counted: { times: 8, each: { fits: { used: "0" } } } }
      - send: usage
        expect:
          usage: [{ counter: "');--\"\\_*?" }, { counter: A }, { counter: B }, { counter: a }, { counter: "~" }]
      - send: { probe: [{ <<: *one, key: "1000" }, { <<: *one, key: "1e" }, { <<: *one, key: "1e3" }] }
        expect: { counted: [{ fits: { used: "0" } }, { fits: { used: "0" } }, { over: {} }] }

  - name: a full account denies a new counter, and evicts none
    steps:
      - send: { charge: { times: 9995, each: { <<: *one, key: k$i } } }
        expect: { counted: { times: 9995, each: { fits: {} } } }
      - send: { charge: [{ <<: *one, key: new$i }] }
        tally: [[5, *fits], [5, { counted: [account_full] }]]
      - { send: { charge: [{ <<: *one, key: k0 }] }, expect: { counted: [{ fits: { used: "1" } }] } }

  - name: repeats of a call share one approval
    steps:
      - send: { ask: *question }
        tally: [[1, { asked: { new: {} } }], [19, { asked: { known: { state: pending } } }]]
      - { send: approvals, expect: { approvals: [{ tool: reset, arguments: '{"id":1}' }] } }

  - name: an approval is used once, however many try at once
    steps:
      - *ask
      - { send: { settle: *use }, expect: absent }
      - *approve
      - { send: { settle: { <<: *use, caller: caller/another } }, expect: absent }
      - { send: { settle: *use }, tally: [[1, done], [19, absent]] }
      - { send: approvals, expect: { approvals: [] } }
      - *ask

  - name: a refusal keeps its note as it was written, and cannot be undone
    steps:
      - *ask
      - send: { decide: { <<: *yes, approves: false, note: "no\0 \u202E😀'\"\\" } }
        expect: { decided: { done: { state: refused, decided_by: ada } } }
      - { send: { decide: *yes }, expect: { decided: { too_late: {} } } }
      - { send: { void: { grant: null } }, expect: { approvals: [] } }
      - { send: { ask: *question }, expect: { asked: { known: { id: $id, note: "no\0 \u202E😀'\"\\" } } } }

  - name: an approval that has expired is gone
    steps:
      - { <<: *ask, send: { ask: { <<: *question, lasts_seconds: 1 } } }
      - sleep: 1.1
      - { send: { decide: *yes }, expect: { decided: unknown } }
      - { send: approvals, expect: { approvals: [] } }

  - name: a caller may have only so many calls waiting
    steps:
      - send: { ask: { <<: *question, digest: d$i } }
        tally: [[20, { asked: { new: {} } }], [10, { asked: too_many_waiting }]]
      - { <<: *ask, send: { ask: { <<: *question, caller: caller/another } } }

  - name: a later call or a freeze voids an approval
    steps:
      - *ask
      - *approve
      - { send: { settle: { <<: *use, uses: null, voids: [edit] } }, expect: done }
      - { send: { settle: *use }, expect: absent }
      - *ask
      - *approve
      - { send: { void: { grant: another } }, expect: { approvals: [] } }
      - { send: { void: { grant: bot } }, expect: { approvals: [{ id: $id }] } }
      - { send: { settle: *use }, expect: absent }

  - name: a continuation is taken once
    steps:
      - { send: { keep: { key: continuation/c, continuation: *round } }, expect: done }
      - { send: { take: { key: continuation/c } }, tally: [[1, { taken: *round }], [19, absent]] }

  - name: a freeze lasts until it is lifted
    steps:
      - { send: { freeze: { grant: bot, by: ada, reason: null, since: 0 } }, expect: done }
      - { send: { freeze: { server: bot, by: ada, reason: why, since: 0 } }, expect: done }
      - { send: freezes, expect: { freezes: [{ grant: bot }, { server: bot, reason: why }] } }
      - { send: { unfreeze: { grant: bot } }, tally: [[1, done], [4, absent]] }
      - { send: freezes, expect: { freezes: [{ server: bot }] } }

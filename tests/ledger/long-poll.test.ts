// The ledger holds a held call's request until a person has decided.

import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { encodeRequest, LEDGER_TOKEN } from "../support/ledger.ts";
import {
  adminApi,
  apply,
  approvalRequest,
  awaitDecision,
  KINDS,
  ledgerOn,
  longPollsReach,
  metric,
  newDatabase,
  requestApproval,
} from "./support.ts";

describe("a long poll", { concurrency: 3 }, () => {
  for (const kind of KINDS) {
    test(`on ${kind} is answered by a decision through its ledger, or through another`, async (t) => {
      const database = await newDatabase(kind);
      const ledger = await ledgerOn(t, database);
      const other = await ledgerOn(t, database);
      const callers = ["ann", "bob", "cat"];
      const ids = await Promise.all(callers.map((caller) => requestApproval(ledger, caller)));
      const [ann, bob, cat] = callers.map((caller, i) => awaitDecision(ledger, caller, ids[i]));
      await longPollsReach(ledger, 3);

      await adminApi(ledger, `approvals/${ids[0]}/approve`, {});
      assert.equal(await ann, "approved");
      await adminApi(other, `approvals/${ids[1]}/deny`, {});
      assert.equal(await bob, "refused");
      assert.equal(await metric(ledger, "long_polls"), 1);
      await apply(other, "server/broker", { void: { grant: "cat" } });
      assert.equal(await cat, "gone");
    });
  }

  test("that nobody decides on is answered as pending when its time is up", async (t) => {
    const ledger = await ledgerOn(t, await newDatabase("SQLite"));
    const id = await requestApproval(ledger, "ann");
    assert.equal(await awaitDecision(ledger, "ann", id, 700), "pending");
    assert.equal(await metric(ledger, 'operations_total{result="answered"}'), 2);
  });

  test("ends when its gateway hangs up", async (t) => {
    const ledger = await ledgerOn(t, await newDatabase("SQLite"));
    const watch = { id: await requestApproval(ledger, "ann"), wait_ms: 15_000 };
    const hangUp = new AbortController();
    const poll = fetch(`${ledger.url}/ledger/apply`, {
      method: "POST",
      headers: { authorization: `Bearer ${LEDGER_TOKEN}` },
      body: encodeRequest("server/broker", { ask: { ...approvalRequest("ann"), watch } }),
      signal: hangUp.signal,
    });
    await longPollsReach(ledger, 1);
    // This one began later, so it would also time out later.
    const later = awaitDecision(ledger, "ann", watch.id);
    await longPollsReach(ledger, 2);
    hangUp.abort();
    await assert.rejects(poll);
    await longPollsReach(ledger, 1);
    await adminApi(ledger, `approvals/${watch.id}/approve`, {});
    assert.equal(await later, "approved");
  });

  test("leaves the buffer budget to other callouts", async (t) => {
    const ledger = await ledgerOn(t, await newDatabase("SQLite"));
    const watch = { id: await requestApproval(ledger, "ann"), wait_ms: 15_000 };
    const poll = encodeRequest("server/broker", { ask: { ...approvalRequest("ann"), watch } });
    // Eight of these are the whole budget.
    const padded = poll.padEnd(8 << 20);
    const polls = [];
    for (let count = 1; count <= 8; count++) {
      polls.push(ledger.apply(padded));
      await longPollsReach(ledger, count);
    }
    await requestApproval(ledger, "bob");
    await ledger.stop();
    await Promise.all(polls);
  });

  test("is answered at SIGTERM, and does not hold up the shutdown", async (t) => {
    const ledger = await ledgerOn(t, await newDatabase("SQLite"));
    const decision = awaitDecision(ledger, "ann", await requestApproval(ledger, "ann"));
    await longPollsReach(ledger, 1);
    assert.equal(await ledger.stop(), 0);
    assert.equal(await decision, "pending");
    assert.doesNotMatch(ledger.stderr(), /without waiting/);
  });
});

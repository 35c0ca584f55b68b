// The audit log's summary is one set of statements for SQLite and PostgreSQL. The core's property
// test holds it to a scan of the log, on SQLite. This runs each statement on both.

import assert from "node:assert/strict";
import { writeFile } from "node:fs/promises";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { KINDS, ledgerOn, newDatabase, requestApproval, scratchPath } from "../ledger/support.ts";
import { ADMIN_TOKEN } from "../support/ledger.ts";
import { eventually } from "../support/process.ts";

const MINUTE = 60_000;
const START = Date.now() - 3_000 * MINUTE;
const DECISIONS = Array.from({ length: 3_000 }, (_, n) => ({
  kind: "decision",
  time: new Date(START + n * MINUTE).toISOString(),
  request_id: `r${n}`,
  server: "broker",
  grant: n < 1_000 ? "retired" : "staff",
  caller: "dana",
  tool: n % 1_000 === 7 ? "rare" : "quote",
  decision: "allow",
  token_id: n < 1_000 ? "old" : "new",
  approval: n % 1_000 === 7 ? "a1" : null,
}));

for (const kind of KINDS) {
  test(`the log's summary counts, finds and forgets entries on ${kind}`, async (t) => {
    const database = await newDatabase(kind);
    let ledger = await ledgerOn(t, database);
    async function append(body: object[]) {
      const response = await ledger.post("/ledger/audit", JSON.stringify({ version: 1, body }));
      assert.equal(response.status, 204);
    }
    async function get(route: string) {
      const headers = { authorization: `Bearer ${ADMIN_TOKEN}` };
      const response = await fetch(`${ledger.url}/admin/api/${route}`, { headers });
      assert.equal(response.status, 200, await response.clone().text());
      return response.json();
    }
    const found = async (filter) =>
      (await get(`audit?${filter}`)).records.map((it) => it.request_id);
    async function counted(filter = "") {
      const { buckets } = await get(`audit/counts?since=7d&step=3h&${filter}`);
      return ["allow", "deny"].map((name) => buckets.reduce((sum, it) => sum + it[name], 0));
    }

    for (let n = 0; n < 3_000; n += 1_000) await append(DECISIONS.slice(n, n + 1_000));
    await eventually("the log to fill", async () => (await get("audit/head")).seq === 3_000);
    assert.deepEqual(await counted(), [3_000, 0]);
    await append([
      { kind: "outcome", time: DECISIONS[7].time, request_id: "r7", decision: "deny" },
    ]);
    assert.deepEqual(
      [await counted(), await counted("tool=rare")],
      [
        [2_999, 1],
        [2, 1],
      ],
    );
    assert.equal(await database.sql("SELECT through FROM audit_summary"), "3001");
    assert.deepEqual(await found("tool=rare"), ["r2007", "r1007", "r7"]);
    assert.deepEqual(await found("decision=deny"), ["r7"]);
    assert.deepEqual(
      await found(`since=${DECISIONS[500].time}&until=${DECISIONS[700].time}&limit=2`),
      ["r699", "r698"],
    );
    assert.deepEqual(await found("approval=a1&after=0"), ["r7", "r1007", "r2007"]);
    assert.deepEqual(await found("tool=rare&after=8"), ["r1007", "r2007"]);
    assert.deepEqual((await get("audit/tokens")).last_used, {
      old: DECISIONS[999].time,
      new: DECISIONS[2_999].time,
    });

    const id = await requestApproval(ledger, "dana");
    await database.sql("UPDATE ledger_entries SET expires = 1");
    await eventually("the sweep", async () => {
      await sleep(200);
      return (await found(`kind=approval&approval=${id}`)).length === 1;
    });

    await ledger.stop();
    const config = scratchPath("config.json");
    await writeFile(config, '{"version": "1", "default": "deny", "audit_retention": "1d"}');
    ledger = await ledgerOn(t, database, { config });
    const retired = "SELECT count(*) FROM audit_groups WHERE grant_name = 'retired'";
    await eventually("retention", async () => (await database.sql(retired)) === "0");
    const kept = await database.sql("SELECT count(*) FROM audit_log WHERE kind = 'decision'");
    assert.deepEqual(await counted(), [Number(kept), 0]);
  });
}

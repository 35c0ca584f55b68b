// Cloudflare bills each row that a Durable Object reads. workerd counts them as Cloudflare does.

import assert from "node:assert/strict";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { call, startRecorder } from "../envoy/support.ts";
import { eventually } from "../support/process.ts";
import { prepareWorkerd, WITH_ADMIN, wrapped } from "./support.ts";

/** A PUT gives the rows read since the last one, after running what its body names on an object. */
const METERED = wrapped(`
  import * as real from "./worker.js";
  let rowsRead = 0;
  const metered = (Base) => class extends Base {
    constructor(state, env) {
      const { sql } = state.storage;
      const exec = sql.exec.bind(sql);
      sql.exec = (...statement) => {
        const cursor = exec(...statement);
        const rows = cursor.toArray();
        rowsRead += cursor.rowsRead;
        return { raw: () => rows.map(Object.values).values(), toArray: () => rows, one: () => rows[0] };
      };
      super(state, env);
    }
    sql(text) { return this.ctx.storage.sql.exec(text).toArray(); }
    runAlarm() { return this.alarm(); }
  };
  export const [Account, AuditLog] = [metered(real.Account), metered(real.AuditLog)];
  export default {
    async fetch(request, env, context) {
      if (request.method !== "PUT") return real.default.fetch(request, env, context);
      const [name, method, ...values] = await request.json();
      const objects = name === "log" ? env.TOOLWEIR_LOG : env.TOOLWEIR_ACCOUNTS;
      const result = name && (await objects.getByName(name)[method](...values));
      const rows = rowsRead;
      rowsRead = 0;
      return Response.json({ rows, result });
    },
  };`);

async function startMetered(t, config) {
  const options = {
    config,
    upstream: (await startRecorder(t)).url,
    secrets: WITH_ADMIN,
    ...METERED,
  };
  const workerd = await (await prepareWorkerd(t, options)).start();
  async function onObject(...call: unknown[]) {
    return (await fetch(workerd.url, { method: "PUT", body: JSON.stringify(call) })).json();
  }
  async function assertReads(what: string, most: number, work: () => Promise<unknown>) {
    await eventually("the alarms to end", async () => {
      await sleep(30);
      return (await onObject()).rows === 0;
    });
    const result = await work();
    const rows = (await onObject()).rows + (result?.rows ?? 0);
    t.diagnostic(`${what}: ${rows} rows`);
    assert(rows <= most, `${what} read ${rows} rows`);
    return result;
  }
  return { ...workerd, onObject, assertReads };
}

test("no page or alarm reads the log in proportion to its length", async (t) => {
  const ENTRIES = 20_800;
  const config = { version: "1", default: "allow", audit_retention: "30d" };
  const { admin, onObject, assertReads } = await startMetered(t, config);
  const start = Date.now() - 20 * 86_400_000;
  const records = Array.from({ length: ENTRIES }, (_, n) =>
    JSON.stringify({
      kind: "decision",
      time: new Date(start + Math.floor((n * 20 * 86_400_000) / ENTRIES)).toISOString(),
      request_id: `r${n}`,
      server: "default",
      grant: n === 1_000 ? "retired" : "staff",
      caller: `user-${n % 5}`,
      tool: n === 7 ? "rare" : `tool-${n % 3}`,
      decision: n % 3 === 1 ? "deny" : "allow",
    }),
  );
  for (let n = 0; n < ENTRIES; n += 2_600)
    await onObject("log", "append", records.slice(n, n + 2_600));
  await admin("audit/counts");
  const reads = (route: string, most: number) => assertReads(route, most, () => admin(route));

  await reads("usage", 50);
  await assertReads("a freeze", 100, () => admin("freeze", { grant: "retired" }));
  await assertReads("the alarm", 100, () => onObject("log", "runAlarm"));

  const total = ({ buckets }) => buckets.reduce((sum, { allow, deny }) => sum + allow + deny, 0);
  await reads("audit/counts?since=1h&step=1m", 300);
  await reads("audit/counts?since=24h&step=30m", 500);
  assert.equal(total(await reads("audit/counts?since=30d&step=12h", 1_000)), ENTRIES);
  assert.equal(total(await reads("audit/counts?since=30d&step=12h&tool=rare", 200)), 1);

  const ids = ({ records }) => records.map(({ request_id }) => request_id);
  await reads("audit?since=24h", 400);
  await reads("audit?since=30d&caller=user-1", 700);
  for (const filter of ["caller=user-1", "kind=decision", "grant=staff&decision=deny"])
    assert.equal(ids(await reads(`audit?until=10d&${filter}`, 4_000)).length, 50);
  assert.deepEqual(ids(await reads("audit?request_id=r5", 30)), ["r5"]);
  assert.deepEqual(ids(await reads("audit?tool=rare", 600)), ["r7"]);
  assert.equal(ids(await reads("audit?until=19d", 600)).length, 50);
  for (const filter of [
    "kind=gap",
    "tool=tool-0&decision=deny",
    "caller=nobody&since=7d",
    "since=1s",
  ])
    assert(!ids(await reads(`audit?${filter}`, 1_000)).some((id) => id.startsWith("r")), filter);
});

test("no call, page or alarm reads an account in proportion to its size", async (t) => {
  const limit = { max: 5, window: "hour", scope: "session" };
  const config = { version: "1", default: "allow", tools: { buy: { rate_limit: limit } } };
  const { url, admin, onObject, assertReads } = await startMetered(t, config);
  const buy = (session) => call(url, "buy", {}, { "mcp-session-id": session });
  const onAccount = (...call) => onObject("caller/anonymous", ...call);
  const copySession = (first, last) =>
    onAccount(
      "sql",
      `WITH RECURSIVE copies(n) AS (SELECT ${first} UNION ALL SELECT n + 1 FROM copies WHERE n < ${last})
       INSERT INTO entries SELECT replace(name, '/session/', '/session/' || n), bytes, expires
       FROM copies, (SELECT * FROM entries LIMIT 1)`,
    );
  assert.equal(await buy("first"), "allow");
  await copySession(2, 9_999);

  assert.equal(await assertReads("a new session's call", 100, () => buy("last")), "allow");
  assert.equal(await assertReads("its next call", 100, () => buy("last")), "allow");
  await assertReads("the alarm", 100, () => onAccount("runAlarm"));
  assert.equal((await assertReads("usage", 300, () => admin("usage"))).gauges.length, 50);

  // The account now has 10,000 entries, which is all that it may have.
  assert.equal(await buy("one too many"), "/tools/buy/rate_limit");
  await onAccount(
    "sql",
    "UPDATE entries SET expires = 1 WHERE name = (SELECT min(name) FROM entries)",
  );
  await onAccount("runAlarm");
  assert.equal(await buy("one too many"), "allow");
});

test("the console's poll reads the approvals again only when one has changed", async (t) => {
  const config = {
    version: "1",
    default: "allow",
    tools: { order: { action: "require_approval" } },
  };
  const { url, admin, onObject } = await startMetered(t, config);
  for (let n = 0; n < 20; n++) await call(url, "order", { n });
  const { approvals } = await admin("approvals");
  // An alarm may add its own rows to any one poll.
  await eventually("a poll that reads no row", async () => {
    await onObject();
    await admin("approvals");
    return (await onObject()).rows === 0;
  });
  await admin(`approvals/${approvals[0].id}/deny`, {});
  assert.equal((await admin("approvals?state=pending")).approvals.length, 19);
});

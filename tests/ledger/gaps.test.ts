// Gaps in the audit log, as the admin commands show them.

import assert from "node:assert/strict";
import { writeFile } from "node:fs/promises";
import { test } from "node:test";
import { toolweir } from "../support/cli.ts";
import { ADMIN_TOKEN } from "../support/ledger.ts";
import { ledgerOn, newDatabase, scratchPath } from "./support.ts";

const GATEWAY = "00000000000000aa";

test("verify, tail and the CSV show gaps, of known and of unknown size", async (t) => {
  const ledger = await ledgerOn(t, await newDatabase("SQLite"));
  const env = { TOOLWEIR_URL: ledger.url, TOOLWEIR_ADMIN_TOKEN: ADMIN_TOKEN };
  const audit = (...args: string[]) => toolweir(["audit", ...args], { env });
  async function verify(...args: string[]) {
    const { status, stdout } = await audit("verify", ...args);
    return `${status} ${stdout.split("\n")[0]}`;
  }
  const store = (record: object) =>
    ledger.post("/ledger/audit", JSON.stringify({ version: 1, body: [record] }));
  const time = new Date().toISOString();

  await store({ kind: "decision", time, request_id: "r1", decision: "allow", tool: "gap" });
  assert.equal(await verify("--fail-on-gaps"), "0 ok: 1 entries, after 0 past retention; no gaps");

  await store({ kind: "gap", time, request_id: "r2", lost: 808 });
  assert.match(await verify(), /^0 ok: .*; 1 gap, the last at entry 2: 808 records lost$/);

  // A gateway takes a lease that runs out at once, and is never heard of again.
  const lease = { key: `lease/${GATEWAY}/0`, renewal: { unsent_ms: 0, lasts_ms: 0 } };
  const operation = { change: "freezes", record: null, lease };
  await ledger.apply(JSON.stringify({ version: 1, body: { account: "control", operation } }));

  await t.test("verify counts them, and fails only if asked to", async () => {
    const summary = "2 gaps, the last at entry 3: 808 records lost, and more may be missing";
    assert.equal(await verify(), `0 ok: 3 entries, after 0 past retention; ${summary}`);
    assert.match(await verify("--fail-on-gaps"), /^1 incomplete: /);
    assert.match(await verify("--fail-on-gaps=2"), /^1 incomplete: /);
    assert.match(await verify("--fail-on-gaps=3"), /^0 ok: /);
  });

  await t.test("verify --json has them, and a break, for an export too", async () => {
    const file = scratchPath("audit.jsonl");
    const log = (await audit("export")).stdout;
    await writeFile(file, log);
    const { status, stdout } = await audit("verify", "--json", "--fail-on-gaps", file);
    assert.equal(status, 1);
    assert.deepEqual(JSON.parse(stdout), {
      intact: true,
      entries: 3,
      retired: 0,
      head: { seq: 3, hash: JSON.parse(log.split("\n")[2]).hash },
      gaps: { count: 2, lost: 808, of_unknown_size: 1, last: 3 },
    });

    await writeFile(file, log.replace('"lost":808', '"lost":0'));
    const broken = await audit("verify", "--json", file);
    const error = "entry 2 was edited: it does not match its hash";
    assert.deepEqual([broken.status, JSON.parse(broken.stdout)], [1, { intact: false, error }]);
  });

  await t.test("tail says what each means", async () => {
    const [, counted, unknown] = (await audit("tail")).stdout.split("\n");
    assert.equal(counted, `${time} 2 gap 808 records lost`);
    assert.match(unknown, / 3 gap records may be missing .*1 gateway had stopped reporting by 2\d/);
  });

  await t.test("the CSV leaves no gap's size blank", async () => {
    const lines = (await audit("export", "--csv")).stdout.trim().split("\n");
    const [header, ...rows] = lines.map((line) => line.split(","));
    const column = (name: string) => rows.map((row) => row[header.indexOf(name)]);
    assert.deepEqual(column("lost"), ["", "808", "unknown"]);
    assert.match(column("gateways")[2], new RegExp(GATEWAY));
    assert.match(column("until")[2], /^2\d{3}-/);
  });
});

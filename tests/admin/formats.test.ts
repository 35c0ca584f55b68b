// What an earlier release stored must open whole. Never edit the files in format-1/.
//
// Each is a dump of a store after these calls under support.ts's config: ann spent 70.5, ann's reset
// was approved, and bob was frozen. The accounts' own time stands in the year 2100, so nothing expires.

import assert from "node:assert/strict";
import { globSync, mkdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { DatabaseSync } from "node:sqlite";
import { test } from "node:test";
import { newDatabase, scratchPath } from "../ledger/support.ts";
import { startGateway } from "./support.ts";

const FIXTURES = join(import.meta.dirname, "format-1");
const read = (...path) => readFileSync(join(FIXTURES, ...path), "utf8");

/** Makes the SQLite file `NAME` of each `NAME.sql` in a folder. */
function restore(store) {
  const state = scratchPath(store);
  for (const dump of globSync("**/*.sql", { cwd: join(FIXTURES, store) })) {
    const file = join(state, dump.replace(/\.sql$/, ""));
    mkdirSync(dirname(file), { recursive: true });
    const database = new DatabaseSync(file);
    database.exec(read(store, dump));
    database.close();
  }
  return state;
}

const STORES = {
  sqlite: async (t) => startGateway(t, "envoy", { state: restore("sqlite") }),
  "durable-objects": async (t) => startGateway(t, "worker", { state: restore("durable-objects") }),
  async postgresql(t) {
    const { location, sql } = await newDatabase("PostgreSQL");
    await sql(read("postgresql", "ledger.sql"));
    return startGateway(t, "envoy", { env: { TOOLWEIR_LEDGER_DATABASE: location } });
  },
};

for (const [store, open] of Object.entries(STORES)) {
  test(`format 1 of ${store} keeps its counters, approvals, freezes and log`, async (t) => {
    const gateway = await open(t);
    assert.equal(await gateway.call("quote", {}, "bob"), "/freeze");
    assert.equal(await gateway.call("buy", { amount: 30 }), "/tools/buy/limits/0");
    assert.equal(await gateway.call("buy", { amount: 29.5 }), "allow");
    assert.deepEqual(
      [await gateway.call("reset"), await gateway.call("reset")],
      ["allow", "/tools/reset/action"],
    );
    const { status, stdout } = await gateway.toolweir(
      "audit",
      "verify",
      "--head",
      read(store, "head").trim(),
    );
    assert.equal(status, 0, stdout);
    const { records } = await gateway.api("audit?kind=admin&tool=reset");
    const story = await gateway.api(`audit?approval=${records[0].approval}`);
    assert(story.records.some(({ action }) => action === "approve"));
  });
}

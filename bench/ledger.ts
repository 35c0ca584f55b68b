// Durable charges a second through `toolweir ledger`, each with its audit record. The peer is the
// same database taking one commit for each charge, which is what one connection at a time gets.

import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { charge, encodeRequest, LEDGER_TOKEN, startLedger } from "../tests/support/ledger.ts";
import { startPostgres } from "../tests/support/postgres.ts";
import { builds, type Setting, settledMilliseconds, wrk } from "./measure.ts";
import { printTable, summary } from "./table.ts";

const LOADS = [
  { name: "one at a time", connections: 1, accounts: 1 },
  { name: "64 at once, one account", connections: 64, accounts: 1 },
  { name: "64 at once, 10,000 accounts", connections: 64, accounts: 10_000 },
  { name: "512 at once, one account", connections: 512, accounts: 1 },
];

/** load.lua fills in what stands between @ signs. */
const REQUEST = encodeRequest("caller/agent-@account@", charge("orders", 1, 1e12), {
  kind: "decision",
  time: new Date().toISOString(),
  request_id: "@unique@",
  server: "broker",
  grant: "agent-@account@",
  method: "tools/call",
  tool: "place_buy_order",
  arguments: ["symbol", "quantity", "order_type", "price"],
  decision: "allow",
  rule: "/tools/place_buy_order",
});

export async function benchLedger(setting: Setting): Promise<void> {
  const { scratch, rounds, seconds } = setting;
  const postgres = await startPostgres();
  const onSqlite = builds(setting).map(([suffix, { dist }], index) => ({
    kind: `SQLite${suffix}`,
    database: join(scratch, `ledger-${index}.db`),
    program: join(dist, "toolweir"),
  }));
  const cached = `${await postgres.createDatabase()}?statement-cache-capacity=100`;
  const databases = [
    ...onSqlite,
    { kind: "PostgreSQL", database: await postgres.createDatabase() },
    { kind: "PostgreSQL, statements cached", database: cached },
  ];
  const body = join(scratch, "charge.json");
  writeFileSync(body, REQUEST);

  const subjects = [];
  for (const { kind, ...options } of databases) {
    const rates = LOADS.map((): number[] => []);
    subjects.push({ kind, rates, ledger: await startLedger(options) });
  }
  for (let round = 0; round < rounds; round++) {
    for (const [index, { connections, accounts }] of LOADS.entries()) {
      for (const { rates, ledger } of subjects) {
        const calls = await wrk([
          ...["--connections", `${connections}`, "--duration", `${seconds}s`],
          ...["--header", `authorization: Bearer ${LEDGER_TOKEN}`, `${ledger.url}/ledger/apply`],
          ...["--", body, '"fits"', `${accounts}`, `${round}-${index}`],
        ]);
        rates[index]?.push(calls / seconds);
        // A ledger goes on appending its records, which would slow the next one.
        await settledMilliseconds(ledger.pid);
      }
    }
  }
  for (const { ledger } of subjects) assert.equal(await ledger.stop(), 0);
  const rows = subjects.map(({ kind, rates }) => [kind, ...rates.map((it) => summary(it, 0))]);
  await postgres.stop();
  printTable([["Charges a second", ...LOADS.map(({ name }) => name)], ...rows]);
}

// Durable charges a second through `toolweir ledger`, each with its audit record. The peer is the
// same database taking one commit for each charge, which is what one connection at a time gets.

import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { charge, encodeRequest, LEDGER_TOKEN, startLedger } from "../tests/support/ledger.ts";
import { startPostgres } from "../tests/support/postgres.ts";
import { type Setting, wrk } from "./measure.ts";
import { printTable, summary } from "./table.ts";

const LOADS = [
  { name: "one at a time", connections: 1, accounts: 1 },
  { name: "64 at once, one account", connections: 64, accounts: 1 },
  { name: "64 at once, 10,000 accounts", connections: 64, accounts: 10_000 },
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

export async function benchLedger({ scratch, rounds, seconds }: Setting): Promise<void> {
  const postgres = await startPostgres();
  const databases = {
    SQLite: join(scratch, "ledger.db"),
    PostgreSQL: await postgres.createDatabase(),
    "PostgreSQL, statements cached": `${await postgres.createDatabase()}?statement-cache-capacity=100`,
  };
  const body = join(scratch, "charge.json");
  writeFileSync(body, REQUEST);

  const rows: string[][] = [];
  for (const [kind, database] of Object.entries(databases)) {
    const ledger = await startLedger({ database });
    const rates = LOADS.map((): number[] => []);
    for (let round = 0; round < rounds; round++) {
      for (const [index, { connections, accounts }] of LOADS.entries()) {
        const calls = await wrk([
          ...["--connections", `${connections}`, "--duration", `${seconds}s`],
          ...["--header", `authorization: Bearer ${LEDGER_TOKEN}`, `${ledger.url}/ledger/apply`],
          ...["--", body, '"fits"', `${accounts}`, `${round}-${index}`],
        ]);
        rates[index]?.push(calls / seconds);
      }
    }
    assert.equal(await ledger.stop(), 0);
    rows.push([kind, ...rates.map((it) => summary(it, 0))]);
  }
  await postgres.stop();
  printTable([["Charges a second", ...LOADS.map(({ name }) => name)], ...rows]);
}

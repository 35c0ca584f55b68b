// What the tests of the ledger service share.

import assert from "node:assert/strict";
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { DatabaseSync } from "node:sqlite";
import { after, type TestContext } from "node:test";
import {
  ADMIN_TOKEN,
  encodeRequest,
  type Ledger,
  type LedgerOptions,
  startLedger,
} from "../support/ledger.ts";
import { type Postgres, startPostgres } from "../support/postgres.ts";
import { eventually } from "../support/process.ts";

export const KINDS = ["SQLite", "PostgreSQL"] as const;

export interface Database {
  /** For --database. */
  location: string;
  /** Runs one statement, and gives the rows as lines, with `|` between the columns. */
  sql(text: string): Promise<string>;
}

let server: Promise<Postgres> | undefined;
const folder = await mkdtemp(join(tmpdir(), "toolweir-ledger-"));
let files = 0;

after(async () => {
  await (await server)?.stop();
  await rm(folder, { recursive: true });
});

/** The one server of this test file. */
export function postgres(): Promise<Postgres> {
  server ??= startPostgres();
  return server;
}

/** A path at which there is nothing yet. */
export function scratchPath(name: string): string {
  return join(folder, `${++files}-${name}`);
}

export async function newDatabase(kind: (typeof KINDS)[number]): Promise<Database> {
  if (kind === "PostgreSQL") {
    const { createDatabase, sql } = await postgres();
    const location = await createDatabase();
    return { location, sql: (text) => sql(location, text) };
  }
  const location = scratchPath("a ledger?#%41é.db");
  async function sql(text: string) {
    const database = new DatabaseSync(location, { timeout: 10_000 });
    const rows = database.prepare(text).all();
    database.close();
    return rows.map((row) => Object.values(row).join("|")).join("\n");
  }
  return { location, sql };
}

/** Starts a ledger that stops with the test. */
export async function ledgerOn(
  t: TestContext,
  { location }: Pick<Database, "location">,
  options: Partial<LedgerOptions> = {},
): Promise<Ledger> {
  const ledger = await startLedger({ database: location, ...options });
  t.after(ledger.stop);
  return ledger;
}

/** Runs a change, and gives its answer. */
export async function apply(ledger: Ledger, account: string, change: unknown, record?: object) {
  return JSON.parse(await ledger.apply(encodeRequest(account, change, record))).body;
}

/** How much an account's only counter holds. */
export async function used(ledger: Ledger, account: string): Promise<number> {
  const { usage } = await apply(ledger, account, "usage");
  assert(usage.length <= 1);
  return Number(usage[0]?.used ?? 0);
}

export async function metric(ledger: Ledger, series: string): Promise<number> {
  const lines = (await (await fetch(`${ledger.url}/metrics`)).text()).split("\n");
  const line = lines.find((line) => line.startsWith(`toolweir_ledger_${series} `));
  return Number(line?.split(" ")[1] ?? assert.fail(`there is no metric ${series}`));
}

/** Sends a request to the admin API. It is a POST if it has a body. */
export function adminApi(ledger: Ledger, route: string, body?: object, token = ADMIN_TOKEN) {
  return fetch(`${ledger.url}/admin/api/${route}`, {
    method: body ? "POST" : "GET",
    headers: { authorization: `Bearer ${token}` },
    body: body && JSON.stringify(body),
  });
}

/** Makes a call of `caller` wait for approval, as a gateway does, and gives the approval's id. */
export async function requestApproval(ledger: Ledger, caller: string): Promise<string> {
  const { asked } = await apply(ledger, "server/broker", { ask: approvalRequest(caller) });
  return (asked.new ?? asked.known).id;
}

/** The long poll of a held call. Gives its approval's state, or "gone". */
export async function awaitDecision(ledger: Ledger, caller: string, id: string, wait_ms = 15_000) {
  const ask = { ...approvalRequest(caller), watch: { id, wait_ms } };
  const { asked } = await apply(ledger, "server/broker", { ask });
  return asked.known?.state ?? asked;
}

export function longPollsReach(ledger: Ledger, count: number) {
  return eventually(
    `${count} long polls`,
    async () => (await metric(ledger, "long_polls")) === count,
  );
}

export function approvalRequest(caller: string) {
  const draft = {
    id: caller,
    server: "broker",
    grant: caller,
    caller,
    tool: "reset",
    arguments: '{"note":"private"}',
    rule: "/tools/reset/action",
    reason: "Results cannot be recovered.",
    approvers: null,
    void_after: [],
    asked_at: 0,
    expires_at: 0,
    state: "pending",
    decided_by: null,
    note: null,
  };
  return { caller: `caller/${caller}`, digest: "d1", draft, lasts_seconds: 3600 };
}

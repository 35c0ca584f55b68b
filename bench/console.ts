// usage: node bench/console.ts [--records N] [--rounds N]
// The console in Chromium, on each store, with 1,000 waiting calls and a long audit log: the time
// from a page's address being opened until what it is for has been laid out.

import assert from "node:assert/strict";
import { hash } from "node:crypto";
import { globSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { DatabaseSync } from "node:sqlite";
import { parseArgs } from "node:util";
import { launchBrowser, openTab } from "../tests/support/browser.ts";
import { type Host, type HostName, startHost } from "../tests/support/hosts.ts";
import { ADMIN_TOKEN } from "../tests/support/ledger.ts";
import { freePort } from "../tests/support/ports.ts";
import { eventually } from "../tests/support/process.ts";
import { printTable, summary } from "./table.ts";

/** One for each store. `serve` has the same ledger as Envoy. */
const HOSTS: HostName[] = ["envoy", "worker"];
/** Each may have 20 calls waiting. */
const GRANTS = Array.from({ length: 50 }, (_, n) => `agent-${n}`);
const DAY = 86_400_000;
const NOW = Date.now();

const CONFIG = {
  version: "1",
  policies: {
    desk: {
      default: "deny",
      tools: {
        order: { action: "require_approval", approval: { expires: "1d" } },
        quote: { rate_limit: "100/day" },
      },
    },
  },
  grants: Object.fromEntries(
    GRANTS.map((name) => [name, { policy: "desk", token_sha256: hash("sha256", name) }]),
  ),
};

const daysAgo = (days: number) => new Date(NOW - days * DAY).toISOString();
const approvalId = (n: number) => n.toString(16).padStart(16, "0");

/** Each page's name, its address, and what it must show. */
const PAGES = [
  ["Approvals", "approvals", ".actions button"],
  ["Freeze", "freeze", ".empty"],
  ["Usage", "usage", ".gauge"],
  ["Audit log, the last 24 hours", "audit", ".column"],
  [
    "Audit log, 30 days of one grant's denials",
    "audit?since=30d&show=deny&grant=agent-7",
    ".column",
  ],
  [
    "Audit log, an hour 20 days ago",
    `audit?since=${daysAgo(20.04)}&until=${daysAgo(20)}`,
    ".column",
  ],
  ["Audit log, one approval", `audit?approval=${approvalId(100)}`, "summary"],
  ["Audit log, a name that it lacks", "audit?since=all&tool=none", ".empty"],
] as const;

const { values } = parseArgs({
  options: {
    records: { type: "string", default: "1000000" },
    rounds: { type: "string", default: "7" },
  },
});
const [records, rounds] = [Number(values.records), Number(values.rounds)];
assert(records > 1_000 && rounds > 0, "--records must be above 1000, and --rounds above zero");

const browser = await launchBrowser();
const columns: string[][] = [];
for (const name of HOSTS) {
  const state = mkdtempSync(join(tmpdir(), "toolweir-bench-"));
  try {
    const host = await startFull(name, state);
    columns.push(await timePages(host).finally(host.stop));
  } finally {
    rmSync(state, { recursive: true });
  }
}
await browser.close();
const rows = PAGES.map(([page], index) => [page, ...columns.map((times) => `${times[index]}`)]);
printTable([["ms until usable", ...HOSTS], ...rows]);

async function startFull(name: HostName, state: string): Promise<Host> {
  // No call needs an answer from the server, so there is none.
  const upstream = `http://127.0.0.1:${await freePort()}/mcp`;
  const options = { config: CONFIG, upstream, state, env: { TOOLWEIR_ADMIN_TOKEN: ADMIN_TOKEN } };
  const empty = await startHost(name, options);
  await get(empty, "audit/head");
  await empty.stop();
  const [file] = globSync(["ledger.db", `log/${"?".repeat(64)}.sqlite`], { cwd: state });
  fillLog(join(state, file ?? assert.fail("the host made no log")));

  const host = await startHost(name, options);
  // This route answers once the log's summary is whole.
  await eventually("the summary", async () => (await get(host, "audit/tokens")).ok, 3_600_000);
  for (const grant of GRANTS) {
    await call(host, grant, "quote", {});
    for (let quantity = 1; quantity <= 20; quantity++) {
      await call(host, grant, "order", { symbol: "005930", side: "buy", quantity, price: 71_000 });
    }
  }
  const { approvals } = (await (await get(host, "approvals")).json()) as { approvals: unknown[] };
  assert.equal(approvals.length, 1_000);
  return host;
}

/** Writes the decisions of 30 days straight into a stopped host's log, as a valid chain. */
function fillLog(file: string) {
  const database = new DatabaseSync(file);
  const insert = database.prepare("INSERT INTO audit_log VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)");
  database.exec("BEGIN; DELETE FROM audit_log");
  let prev = "0".repeat(64);
  for (let seq = 1; seq <= records; seq++) {
    const at = Math.floor(NOW - 30 * DAY * (1 - seq / records));
    const [id, grant] = [seq.toString(16).padStart(32, "0"), `agent-${seq % GRANTS.length}`];
    const [tool, decision] = [`tool-${seq % 7}`, seq % 19 === 0 ? "deny" : "allow"];
    const record = {
      ...{ seq, prev, kind: "decision", time: new Date(at).toISOString(), request_id: id },
      ...{ server: "default", grant, caller: grant, method: "tools/call", tool },
      token_id: `sha256:${hash("sha256", grant).slice(0, 8)}`,
      arguments: ["symbol", "side", "quantity", "price"],
      approval: seq % 100 === 0 ? approvalId(seq) : null,
      ...{ decision, rule: `/tools/${tool}`, status: 200, upstream_status: 200, latency_ms: 4 },
    };
    const start = JSON.stringify(record).slice(0, -1);
    prev = hash("sha256", start);
    const entry = `${start},"hash":"${prev}"}`;
    insert.run(seq, at, "decision", id, "default", grant, grant, tool, decision, entry);
  }
  database.exec("COMMIT");
  database.close();
}

/** Each load starts from a blank page, so it includes the console's script and signing in. */
async function timePages(host: Host): Promise<string[]> {
  const { page } = await openTab(browser);
  await page.goto(`${host.adminUrl}/admin/#token=${ADMIN_TOKEN}`);
  await page.locator("nav").waitFor();
  const times = PAGES.map((): number[] => []);
  for (let round = 0; round < rounds; round++) {
    for (const [index, [, address, selector]] of PAGES.entries()) {
      await page.goto("about:blank");
      await page.goto(`${host.adminUrl}/admin/#/${address}`, { waitUntil: "commit" });
      await page.locator(selector).first().waitFor();
      times[index]?.push(await page.evaluate<number>("performance.now()"));
      await page.waitForLoadState("networkidle");
    }
  }
  await page.close();
  return times.map((it) => summary(it, 0));
}

function get(host: Host, route: string) {
  const headers = { authorization: `Bearer ${ADMIN_TOKEN}` };
  return fetch(`${host.adminUrl}/admin/api/${route}`, { headers });
}

async function call(host: Host, token: string, name: string, args: object) {
  const params = { name, arguments: args };
  const response = await fetch(host.url, {
    method: "POST",
    headers: { authorization: `Bearer ${token}`, "content-type": "application/json" },
    body: JSON.stringify({ jsonrpc: "2.0", id: 1, method: "tools/call", params }),
  });
  await response.arrayBuffer();
}

// Envoy replicas that share a ledger, while its parts fail.

import assert from "node:assert/strict";
import { test } from "node:test";
import { call, exportConfig, startEnvoy, startRecorder } from "../envoy/support.ts";
import { jsonLines, toolweir } from "../support/cli.ts";
import { ADMIN_TOKEN, LEDGER_TOKEN } from "../support/ledger.ts";
import { eventually } from "../support/process.ts";
import { ledgerOn, newDatabase, postgres } from "./support.ts";

const CAP = 3_000;
const PRICE = 7.5;
const spend = {
  counter: "spend",
  window: "day",
  max: CAP,
  scope: "global",
  increment_from: "args.amount",
};
const CONFIG = {
  version: "1",
  default: "allow",
  ledger_timeout_ms: 1_000,
  tools: { buy: { limits: [spend] } },
};

async function replica(t, upstream, ledgers, threads = 2) {
  const files = await exportConfig(
    t,
    CONFIG,
    upstream,
    ...ledgers.map(({ url }) => `--ledger=${url}`),
  );
  return startEnvoy(t, { ...files, threads }, { TOOLWEIR_LEDGER_TOKEN: LEDGER_TOKEN });
}

const admin = ({ url }, ...args) =>
  toolweir(args, { env: { TOOLWEIR_URL: url, TOOLWEIR_ADMIN_TOKEN: ADMIN_TOKEN } });

test("three Envoys and two ledgers keep one spend cap while a ledger is killed and the database restarts", async (t) => {
  const server = await startRecorder(t);
  const database = await newDatabase("PostgreSQL");
  const ledgers = [await ledgerOn(t, database), await ledgerOn(t, database)];
  const envoys = await Promise.all([1, 2, 3].map(() => replica(t, server.url, ledgers)));
  const bought = () => server.calls.filter((name) => name === "buy").length;
  const lines = () => envoys.flatMap((envoy) => envoy.audit);

  let isRunning = true;
  let sent = 0;
  t.after(() => (isRunning = false));
  const agents = Array.from({ length: 12 }, async (_, index) => {
    for (; isRunning; sent++) await call(envoys[index % 3].url, "buy", { amount: PRICE });
  });
  await eventually("the first orders", () => bought() >= 40);
  await ledgers[0].kill();
  const afterKill = bought();
  await eventually("orders through the other ledger", () => bought() >= afterKill + 40);
  await (await postgres()).crash();
  const afterCrash = bought();
  assert.equal(await call(envoys[0].url, "buy", { amount: PRICE }), "/tools/buy/limits/0");
  assert.equal(await call(envoys[0].url, "quote"), "allow");
  await (await postgres()).start();
  await ledgerOn(t, database, { port: ledgers[0].port });
  await eventually("the cap", () =>
    lines().some((line) => line.decision === "deny" && !line.cause),
  );
  isRunning = false;
  await Promise.all(agents);

  const [{ used }] = JSON.parse((await admin(ledgers[1], "usage", "--json")).stdout);
  assert.equal(Number(used), CAP);
  assert(bought() * PRICE <= CAP, `${bought()} orders ran`);
  assert(bought() > afterCrash + 40, "the fleet did not recover");
  assert(lines().some((line) => line.cause === "ledger_unavailable"));

  const decisions = await eventually("every decision to be in the log", async () => {
    const entries = jsonLines((await admin(ledgers[1], "audit", "export")).stdout);
    const found = entries.filter(({ kind }) => kind === "decision");
    return found.length >= sent + 2 && found;
  });
  assert.equal(decisions.length, sent + 2);
  assert.equal((await admin(ledgers[1], "audit", "verify")).status, 0);
});

test("a slow ledger denies only the calls that need it, and a new replica knows of a freeze at once", async (t) => {
  const server = await startRecorder(t);
  const ledger = await ledgerOn(t, await newDatabase("SQLite"));
  const { url } = await replica(t, server.url, [ledger], 1);
  const buy = () => call(url, "buy", { amount: 1 });
  assert.equal(await buy(), "allow");

  process.kill(ledger.pid, "SIGSTOP");
  const during = await Promise.all([buy(), call(url, "quote")]).finally(() =>
    process.kill(ledger.pid, "SIGCONT"),
  );
  assert.deepEqual(during, ["/tools/buy/limits/0", "allow"]);
  await eventually("the ledger to be used again", async () => (await buy()) === "allow");

  assert.equal((await admin(ledger, "freeze", "--grant", "anonymous")).status, 0);
  assert.equal(await call((await replica(t, server.url, [ledger])).url, "quote"), "/freeze");
});

// An Envoy that starts or stops while its ledger cannot hear of it.

import assert from "node:assert/strict";
import { test } from "node:test";
import { ledgerOn, newDatabase } from "../ledger/support.ts";
import { ADMIN_TOKEN, LEDGER_TOKEN } from "../support/ledger.ts";
import { eventually } from "../support/process.ts";
import { call, exportConfig, startEnvoy, startRecorder } from "./support.ts";

const CONFIG = {
  version: "1",
  default: "allow",
  servers: { broker: { headers: { "x-key": `\${KEY}` } } },
};
const ENV = { TOOLWEIR_LEDGER_TOKEN: LEDGER_TOKEN, KEY: "sesame" };

async function admin(ledger, route: string, body?: object) {
  const headers = { authorization: `Bearer ${ADMIN_TOKEN}` };
  const init = { method: body ? "POST" : "GET", headers, body: JSON.stringify(body) };
  return (await fetch(`${ledger.url}/admin/api/${route}`, init)).json();
}

for (const options of [[], ["--no-hold-headers"]]) {
  test(`an Envoy that starts while the ledger is down serves no frozen grant ${options}`, async (t) => {
    const [server, database] = [await startRecorder(t), await newDatabase("SQLite")];
    const first = await ledgerOn(t, database);
    await admin(first, "freeze", { grant: "anonymous" });
    await first.kill();

    const files = await exportConfig(t, CONFIG, server.url, `--ledger=${first.url}`, ...options);
    const envoy = await startEnvoy(t, files, ENV);
    assert.equal(await call(envoy.url, "quote"), "/freeze");
    assert.equal((await fetch(envoy.url, { method: "DELETE" })).status, 503);
    await eventually("the cause", () => envoy.audit.some((it) => it.cause === "freezes_unknown"));

    const second = await ledgerOn(t, database, { port: first.port });
    await eventually("the freeze", async () => (await fetch(envoy.url)).status === 403);
    assert.deepEqual(server.calls, []);
    await admin(second, "unfreeze", { grant: "anonymous" });
    await eventually("the end of it", async () => (await call(envoy.url, "quote")) === "allow");
  });
}

test("records that stop with their Envoy are shown as a gap, and a reload leaves none", async (t) => {
  const server = await startRecorder(t);
  const ledger = await ledgerOn(t, await newDatabase("SQLite"));
  const files = await exportConfig(t, CONFIG, server.url, `--ledger=${ledger.url}`);
  const envoy = await startEnvoy(t, files, ENV);
  await files.write({ ...CONFIG, tools: { old: { action: "deny" } } });
  await eventually("the reload", async () => (await call(envoy.url, "old")) !== "allow");

  // A ledger that is stopped takes no more batches, as if Envoy had ended before it could send them.
  process.kill(ledger.pid, "SIGSTOP");
  const before = new Date().toISOString();
  for (let n = 0; n < 50; n++) assert.equal(await call(envoy.url, "quote"), "allow");
  await eventually(
    "the last line",
    () => envoy.audit.filter((it) => it.tool === "quote").length === 50,
  );
  await envoy.stop().finally(() => process.kill(ledger.pid, "SIGCONT"));

  const lost = new Set(envoy.audit.map((line) => String(line.request_id).slice(0, 16)));
  const gaps = await eventually("a gap for each thread that served", async () => {
    const { records } = await admin(ledger, "audit?kind=gap");
    const named = new Set(records.flatMap((gap) => gap.gateways));
    return lost.isSubsetOf(named) && records;
  });
  for (const gap of gaps) assert.ok(gap.lost === null && gap.time <= before, JSON.stringify(gap));
  assert.ok(
    gaps.flatMap((gap) => gap.gateways).length <= 3,
    "one for each worker and the main thread",
  );
});

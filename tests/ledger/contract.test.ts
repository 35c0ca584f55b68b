// One contract, on every store. Envoy's shared data holds the buckets that memory does.

import { spawn } from "node:child_process";
import { createInterface } from "node:readline";
import { test } from "node:test";
import { exampleBinary } from "../support/paths.ts";
import { prepareWorkerd, wrapped } from "../worker/support.ts";
import { runContract } from "./contract.ts";
import { ledgerOn, newDatabase } from "./support.ts";

const options = { concurrency: 4 };

test("memory keeps the contract", options, async (t) => {
  const store = spawn(exampleBinary("memory-store"), { stdio: ["pipe", "pipe", 2] });
  t.after(() => store.stdin.end());
  const answers = createInterface(store.stdout)[Symbol.asyncIterator]();
  await runContract(t, async (request) => {
    store.stdin.write(`${request}\n`);
    return (await answers.next()).value;
  });
});

test("SQLite keeps the contract", options, async (t) => {
  const ledger = await ledgerOn(t, await newDatabase("SQLite"));
  await runContract(t, ledger.apply);
});

test("PostgreSQL keeps the contract, through three ledgers in turn", options, async (t) => {
  const database = await newDatabase("PostgreSQL");
  // They start at once, so they also race to make the tables.
  const ledgers = await Promise.all([1, 2, 3].map(() => ledgerOn(t, database)));
  let turn = 0;
  await runContract(t, (request) => ledgers[turn++ % ledgers.length].apply(request));
});

test("Durable Objects keep the contract", options, async (t) => {
  const { start } = await prepareWorkerd(t, {
    config: { version: "1", default: "deny" },
    upstream: "http://127.0.0.1:1/mcp",
    ...wrapped(`
      export { Account, AuditLog } from "./worker.js";
      export default {
        async fetch(request, env) {
          const text = await request.text();
          return new Response(await env.TOOLWEIR_ACCOUNTS.getByName(JSON.parse(text).body.account).apply(text));
        },
      };`),
  });
  const { url } = await start();
  await runContract(t, async (body) => (await fetch(url, { method: "POST", body })).text());
});

// One contract, on every store that runs in a process of ours.

import { spawn } from "node:child_process";
import { resolve } from "node:path";
import { createInterface } from "node:readline";
import { test } from "node:test";
import { fromRoot } from "../support/paths.ts";
import { runContract } from "./contract.ts";
import { ledgerOn, newDatabase } from "./support.ts";

const options = { concurrency: 4 };

test("memory keeps the contract", options, async (t) => {
  const target = resolve(fromRoot(), process.env.CARGO_TARGET_DIR ?? "target");
  const store = spawn(`${target}/debug/examples/memory-store`, { stdio: ["pipe", "pipe", 2] });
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

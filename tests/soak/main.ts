// A long run of mixed traffic through each real host, with faults. docs/reliability.md has the method.

import assert from "node:assert/strict";
import { type TestContext, test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { parseArgs } from "node:util";
import { z } from "zod";
import { startKeyServer } from "../runner/jwt.ts";
import { memoryOf } from "../support/memory.ts";
import { Books } from "./books.ts";
import { send } from "./client.ts";
import { envoy, type Gateway, type Start, worker } from "./gateways.ts";
import { startServer } from "./server.ts";
import { callOf, configOf, type Size } from "./traffic.ts";

const CONNECTIONS = 32;
/** In each round the server dies once, and the config is reloaded. */
const ROUNDS = 20;
const SAMPLES_PER_ROUND = 10;
/** How much more memory the last quarter of a run may use than the quarter before it. */
const MAX_GROWTH = 1.05;

const count = z.coerce.number().int().nonnegative();
const options = z
  .object({ envoy: count.default(1e6), worker: count.default(2e5), callers: count.default(1e5) })
  .parse(
    parseArgs({
      options: {
        envoy: { type: "string" },
        worker: { type: "string" },
        callers: { type: "string" },
      },
    }).values,
  );

for (const [name, start] of [["envoy", envoy] as const, ["worker", worker] as const]) {
  const calls = options[name];
  const size = { calls, callers: Math.min(options.callers, Math.ceil(calls / 2)) };
  if (calls > 0) test(`${calls} calls through ${name}`, (t) => soak(t, start, size));
}

async function soak(t: TestContext, start: Start, size: Size) {
  const books = new Books(size);
  const [server, keys] = [await startServer(books), await startKeyServer()];
  t.after(server.stop);
  const config = (edition: number) => configOf(size, edition, server.url, keys);
  const gateway = await start(t, config(0), server.url);

  const memory: number[] = [];
  const roundSize = Math.ceil(size.calls / ROUNDS);
  const sampleEvery = Math.ceil(roundSize / SAMPLES_PER_ROUND);
  let next = 0;
  async function callUntil(end: number) {
    const connection = async () => {
      while (next < end) {
        const call = callOf(next++, size);
        if (call.id % sampleEvery === 0) memory.push(memoryOf(gateway.running.pid).now);
        if (call.id % roundSize === roundSize >> 1) server.die(roundSize / 100);
        books.answered(call, await send(gateway.running.url, call));
        readAudit(gateway, books);
      }
    };
    await Promise.all(Array.from({ length: CONNECTIONS }, connection));
  }

  for (let round = 1; round <= ROUNDS; round++) {
    // To show whether its memory levels off, one process must serve most of the run.
    if (gateway.restarts && round <= ROUNDS / 4) {
      await awaitAudit(gateway, books);
      await gateway.reload(config(round));
    }
    await Promise.all([
      callUntil(Math.min(size.calls, round * roundSize)),
      gateway.restarts || gateway.reload(config(round)),
    ]);
    console.log(`${t.name}: ${next} sent, ${memory.at(-1)?.toFixed()} MiB`);
  }
  await awaitAudit(gateway, books);

  const quarters = [0, 1, 2, 3].map((index) =>
    median(memory.slice((memory.length * index) / 4, (memory.length * (index + 1)) / 4)),
  );
  console.log({ ...books.summary(), medianMiBByQuarter: quarters });
  books.check();
  assert.ok(books.summary().policies > 1, "no reload took effect");
  const [third = 0, last = 0] = quarters.slice(2);
  assert.ok(last <= third * MAX_GROWTH, `memory grew from ${third} to ${last} MiB`);
}

function readAudit({ running }: Gateway, books: Books) {
  for (const line of running.audit.splice(0)) books.audited(line);
}

/** A line follows its response by a moment. */
async function awaitAudit(gateway: Gateway, books: Books) {
  for (let lines = -1; lines !== books.lines; readAudit(gateway, books)) {
    lines = books.lines;
    await sleep(2_000);
  }
}

function median(values: number[]): number {
  return Math.round(values.toSorted((a, b) => a - b)[values.length >> 1] ?? Number.NaN);
}

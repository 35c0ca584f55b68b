// A long run of mixed traffic from many callers through one gateway, while its server fails.

import assert from "node:assert/strict";
import type { TestContext } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { startKeyServer } from "../runner/jwt.ts";
import { send } from "./client.ts";
import type { Gateway, Start } from "./gateways.ts";
import { MemorySamples } from "./memory.ts";
import { Observations } from "./observations.ts";
import { startServer } from "./server.ts";
import { callOf, configOf, type Size } from "./traffic.ts";

const CONNECTIONS = 32;
/** In each round the server dies once, and the config is reloaded. */
const ROUNDS = 20;
const SAMPLES_PER_ROUND = 10;

export async function runEndurance(t: TestContext, start: Start, size: Size) {
  const observed = new Observations(size);
  const server = await startServer(observed);
  const keys = await startKeyServer();
  t.after(server.stop);
  const config = (edition: number) => configOf(size, edition, server.url, keys);
  const gateway = await start(t, config(0), server.url);

  const memory = new MemorySamples();
  const roundSize = Math.ceil(size.calls / ROUNDS);
  const sampleEvery = Math.ceil(roundSize / SAMPLES_PER_ROUND);
  let next = 0;
  async function callUntil(end: number) {
    const connection = async () => {
      while (next < end) {
        const call = callOf(next++, size);
        if (call.id % sampleEvery === 0) memory.take(gateway.running.pid);
        if (call.id % roundSize === roundSize >> 1) server.die(roundSize / 100);
        observed.answered(call, await send(gateway.running.url, call));
        readAudit(gateway, observed);
      }
    };
    await Promise.all(Array.from({ length: CONNECTIONS }, connection));
  }

  for (let round = 1; round <= ROUNDS; round++) {
    // To show whether its memory levels off, one process must serve most of the run.
    if (gateway.restarts && round <= ROUNDS / 4) {
      await awaitAudit(gateway, observed);
      await gateway.reload(config(round));
    }
    await Promise.all([
      callUntil(Math.min(size.calls, round * roundSize)),
      gateway.restarts || gateway.reload(config(round)),
    ]);
    console.log(`${t.name}: ${next} sent`);
  }
  await awaitAudit(gateway, observed);

  console.log({ ...observed.summary(), medianMiBByQuarter: memory.quarters() });
  observed.check();
  assert.ok(observed.summary().policies > 1, "no reload took effect");
  memory.assertFlat("the gateway");
}

function readAudit({ running }: Gateway, observed: Observations) {
  for (const line of running.audit.splice(0)) observed.audited(line);
}

/** A line follows its response by a moment. */
async function awaitAudit(gateway: Gateway, observed: Observations) {
  for (let lines = -1; lines !== observed.lines; readAudit(gateway, observed)) {
    lines = observed.lines;
    await sleep(2_000);
  }
}

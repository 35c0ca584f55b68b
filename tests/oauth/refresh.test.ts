// Tokens that live 2 seconds, refresh tokens that work once, and replicas that all ask at once.

import assert from "node:assert/strict";
import { writeFile } from "node:fs/promises";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { exportConfig, startEnvoy } from "../envoy/support.ts";
import { ledgerOn, newDatabase, scratchPath } from "../ledger/support.ts";
import { SECRET } from "../live/support.ts";
import { LEDGER_TOKEN } from "../support/ledger.ts";
import { scratchFolder } from "../support/scratch.ts";
import {
  agent,
  BY_PERSON,
  configFor,
  ENV,
  httpTransport,
  signInBy,
  startGateway,
} from "./support.ts";
import { startWorld } from "./world.ts";

/** Each signs in, and gives a client of each of two replicas. */
const PAIRS = {
  async "two Envoys, each with its own ledger on one PostgreSQL"(t, world) {
    const [database, file] = [await newDatabase("PostgreSQL"), scratchPath("config.json")];
    const config = { ...configFor(world, BY_PERSON, 1), public_url: undefined };
    await writeFile(file, JSON.stringify(config));
    const [env, calls] = [{ ...ENV, TOOLWEIR_LEDGER_TOKEN: LEDGER_TOKEN }, []];
    for (const isFirst of [true, false]) {
      const ledger = await ledgerOn(t, database, { config: file, env });
      if (isFirst)
        await signInBy(["login", "broker"], { ...env, TOOLWEIR_URL: ledger.url }, "dana");
      const envoy = await startEnvoy(
        t,
        await exportConfig(t, config, world.url, `--ledger=${ledger.url}`),
        env,
      );
      calls.push(await agent(t, httpTransport(envoy.url, "test-token-ann")));
    }
    return calls;
  },

  async "two `serve` on one state folder"(t, world) {
    const state = await scratchFolder(t);
    const one = await startGateway(t, "native", world, BY_PERSON, { state });
    const other = await startGateway(t, "native", world, BY_PERSON, { state });
    await one.signIn("dana");
    return [await one.connect(), await other.connect()];
  },

  "two `run` on one state folder": (t, world) => twoClients(t, "run", world),
  // workerd has one isolate for a Worker's requests.
  "two clients of a Worker": (t, world) => twoClients(t, "worker", world),
};

async function twoClients(t, host, world) {
  const gateway = await startGateway(t, host, world, BY_PERSON);
  await gateway.signIn("dana");
  return [await gateway.connect(), await gateway.connect("test-token-bob")];
}

for (const [name, start] of Object.entries(PAIRS)) {
  test(`200 calls at once through ${name}`, async (t) => {
    const world = await startWorld(t, 2);
    const calls = await start(t, world);
    for (const round of [1, 2]) {
      await sleep(2000);
      const expired = new Set(world.issued);
      world.used.clear();
      const names = await Promise.all(
        Array.from({ length: 200 }, (_, i) => calls[i % 2](`${round}/${i}`)),
      );
      assert.deepEqual(new Set(names), new Set(["dana"]));
      assert.equal(world.used.intersection(expired).size, 0);
    }
    assert.equal(new Set(world.presented).size, world.presented.length);
    assert.deepEqual([world.ran.length, new Set(world.ran).size], [400, 400]);
  });
}

test("a login outlasts a change of secret, if it is listed while both are set", async (t) => {
  const world = await startWorld(t);
  let gateway = await startGateway(t, "native", world, BY_PERSON);
  await gateway.signIn("dana");
  async function restart(env: object) {
    await gateway.stop();
    gateway = await startGateway(t, "native", world, BY_PERSON, { ...gateway, env });
    return gateway.logins();
  }
  const next = { TOOLWEIR_SECRET: "test-token-that-seals-from-now-on" };
  assert.match(await restart(next), /has lapsed, as it was sealed with another/);
  assert.match(await restart({ ...next, TOOLWEIR_SECRET_PREVIOUS: SECRET }), /signed in/);
  await restart(next);
  assert.equal(await (await gateway.connect())(), "dana");
});

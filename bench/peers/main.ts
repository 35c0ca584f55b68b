// Toolweir beside the gateways that a user would pick in its place, all in front of one server.

import assert from "node:assert/strict";
import { memoryOf } from "../../tests/support/memory.ts";
import {
  CONNECTIONS,
  cpuMicroseconds,
  runShown,
  type Setting,
  startMcpServer,
} from "../measure.ts";
import { printTable, quantile, summary } from "../table.ts";
import { FORBIDDEN_TOOL, RESULT_TEXT, TOKEN, TOOL } from "../workloads.ts";
import { GATEWAYS, type Gateway } from "./gateways.ts";
import { Session } from "./session.ts";

/** How many calls are timed in a round, one after another. */
const TIMED_CALLS = 200;

interface Entrant {
  gateway: Gateway;
  sessions: Session[];
  callsPerCore: number[];
  latencies: number[];
}

export async function benchPeers(setting: Setting): Promise<void> {
  runShown("scripts/setup", ["peers"]);
  const server = await startMcpServer();
  const name = "The server alone";
  const direct = await enter({ ...server, name, token: TOKEN, nameOf: (it) => it });
  const entrants = [];
  for (const start of GATEWAYS) {
    const entrant = await enter(await start({ ...setting, upstream: server.url }));
    const { gateway, sessions } = entrant;
    const answer = await sessions[0]?.call(gateway.nameOf(FORBIDDEN_TOOL));
    assert(!answer?.includes(RESULT_TEXT), `${gateway.name} lets a forbidden call through`);
    entrants.push(entrant);
  }

  // Round 0 is thrown away.
  for (let round = 0; round <= setting.rounds; round++) {
    for (const entrant of [direct, ...entrants]) {
      const [rate, latencies] = [await load(entrant, setting.seconds), await time(entrant)];
      if (round === 0) continue;
      entrant.callsPerCore.push(rate);
      entrant.latencies.push(...latencies);
    }
  }

  const added = ({ latencies }: Entrant, share: number) =>
    (quantile(latencies, share) - quantile(direct.latencies, share)).toFixed(2);
  printTable([
    ["", "Calls a second for each core", "ms added at p50", "at p99", "MiB"],
    ...entrants.map((it) => [
      it.gateway.name,
      summary(it.callsPerCore, 0),
      added(it, 0.5),
      added(it, 0.99),
      memoryOf(it.gateway.pid).now.toFixed(0),
    ]),
  ]);
  for (const { gateway, sessions } of [...entrants, direct]) {
    for (const session of sessions) session.close();
    await gateway.stop();
  }
}

async function enter(gateway: Gateway): Promise<Entrant> {
  const sessions: Session[] = [];
  while (sessions.length < CONNECTIONS) {
    sessions.push(await Session.open(gateway.url, gateway.token));
  }
  return { gateway, sessions, callsPerCore: [], latencies: [] };
}

/** Keeps every session busy, and gives the calls for each second of the gateway's CPU. */
async function load({ gateway, sessions }: Entrant, seconds: number): Promise<number> {
  const [before, end] = [cpuMicroseconds(gateway.pid), performance.now() + seconds * 1e3];
  let calls = 0;
  const keepCalling = async (session: Session) => {
    for (; performance.now() < end; calls++) await call(gateway, session);
  };
  await Promise.all(sessions.map(keepCalling));
  return (calls * 1e6) / (cpuMicroseconds(gateway.pid) - before);
}

/** The milliseconds of each of some calls, on an otherwise idle gateway. */
async function time({ gateway, sessions: [session] }: Entrant): Promise<number[]> {
  const latencies: number[] = [];
  while (session && latencies.length < TIMED_CALLS) {
    const start = performance.now();
    await call(gateway, session);
    latencies.push(performance.now() - start);
  }
  return latencies;
}

async function call({ name, nameOf }: Gateway, session: Session): Promise<void> {
  const answer = await session.call(nameOf(TOOL));
  assert(answer.includes(RESULT_TEXT), `${name} answered: ${answer}`);
}

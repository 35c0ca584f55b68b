// The native hosts: `toolweir run` beside its server alone, and `toolweir serve` beside Envoy.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import { memoryOf } from "../tests/support/memory.ts";
import { fromRoot } from "../tests/support/paths.ts";
import { freePort } from "../tests/support/ports.ts";
import { compare } from "./compare.ts";
import { startFilter } from "./envoy.ts";
import { cpuMicroseconds, type Setting, type Subject, startProxy } from "./measure.ts";
import { printTable, quantile, summary } from "./table.ts";
import { FORBIDDEN, POLICY, SMALL, SUCCESS, TEXT, UNCOUNTED_POLICY } from "./workloads.ts";

const TOOLWEIR = fromRoot("dist/toolweir");
/** A server that starts at once, and answers every line with the same one. */
const SERVER = ["stdbuf", "--output=L", "sed", `c ${SUCCESS}`];
const CALLS = 2000;
const IDLE_SECONDS = 3;

export async function benchRun({ scratch, rounds }: Setting): Promise<void> {
  const guarded = (name: string, policy: object) => {
    const file = save(scratch, name, policy);
    return [TOOLWEIR, "run", "--policy", file, "--state", join(scratch, "run"), "--", ...SERVER];
  };
  const commands = [SERVER, guarded("uncounted", UNCOUNTED_POLICY), guarded("counted", POLICY)];
  const samples: Awaited<ReturnType<typeof session>>[][] = [];
  // Round 0 is thrown away: it makes the state folder.
  for (let round = 0; round <= rounds; round++) {
    const ofRound = [];
    for (const command of commands) ofRound.push(await session(command));
    if (round > 0) samples.push(ofRound);
  }

  const added = (subject: number, key: "readyMs" | "callUs") =>
    samples.map((round) => Number(round[subject]?.[key]) - Number(round[0]?.[key]));
  const own = (subject: number, key: keyof Awaited<ReturnType<typeof session>>) =>
    samples.map((round) => Number(round[subject]?.[key]));
  console.log(`Median (range) of ${rounds} starts, each with ${CALLS} calls in a row\n`);
  printTable([
    [
      "",
      "ms to the first answer",
      "added",
      "µs per call",
      "added",
      "MB when idle",
      "of which not shared",
      "idle CPU, ms/s",
    ],
    ...["The server alone", "Through run", "Through run, with a counter"].map((name, index) => [
      name,
      summary(own(index, "readyMs"), 1),
      index > 0 ? summary(added(index, "readyMs"), 1) : "",
      summary(own(index, "callUs"), 0),
      index > 0 ? summary(added(index, "callUs"), 0) : "",
      summary(own(index, "idleMb"), 1),
      summary(own(index, "unsharedMb"), 1),
      summary(own(index, "idleCpu"), 1),
    ]),
  ]);
}

async function session([program = "", ...args]: string[]) {
  const started = performance.now();
  const child = spawn(program, args, { stdio: ["pipe", "pipe", "inherit"] });
  const lines = createInterface(child.stdout)[Symbol.asyncIterator]();
  async function call(body: string): Promise<string> {
    child.stdin.write(`${body}\n`);
    return (await lines.next()).value;
  }
  assert.equal(await call(SMALL.body), SUCCESS);
  const readyMs = performance.now() - started;

  const times: number[] = [];
  for (let count = 0; count < CALLS; count++) {
    const sent = performance.now();
    const answer = await call(SMALL.body);
    times.push((performance.now() - sent) * 1000);
    assert.equal(answer, SUCCESS);
  }
  const isGuarded = program === TOOLWEIR;
  assert.equal((await call(FORBIDDEN.body)) !== SUCCESS, isGuarded);

  const pid = Number(child.pid);
  await sleep(isGuarded ? 1500 : 0);
  const busy = cpuMicroseconds(pid);
  await sleep(isGuarded ? IDLE_SECONDS * 1000 : 0);
  const idleCpu = (cpuMicroseconds(pid) - busy) / 1000 / IDLE_SECONDS;
  const reaper = isGuarded ? reaperBytes(pid) : 0;
  const idleMb = (memoryOf(pid).now * 2 ** 20 + reaper) / 1e6;
  const unsharedMb = (rollupBytes(pid, /^Anonymous: +(\d+)/gm) + reaper) / 1e6;
  child.stdin.end();
  await once(child, "close");
  return { readyMs, callUs: quantile(times, 0.5), idleMb, unsharedMb, idleCpu };
}

/** The memory that the process which ends the server's group does not share with its parent. */
function reaperBytes(parent: number): number {
  const [reaper] = readFileSync(`/proc/${parent}/task/${parent}/children`, "utf8").split(" ");
  return rollupBytes(Number(reaper), /^Private_\w+: +(\d+)/gm);
}

function rollupBytes(pid: number, lines: RegExp): number {
  const found = readFileSync(`/proc/${pid}/smaps_rollup`, "utf8").matchAll(lines);
  return [...found].reduce((sum, [, kibibytes]) => sum + Number(kibibytes) * 1024, 0);
}

export async function benchServe(setting: Setting): Promise<void> {
  const envoy = {
    ...(await startFilter(setting, UNCOUNTED_POLICY)),
    name: "Envoy with the filter",
  };
  const serve = await startServe(setting, UNCOUNTED_POLICY);
  const counting = await startServe(setting, POLICY);
  const name = "serve, with a durable counter";
  const subjects = [envoy, serve, { ...counting, name, only: SMALL }];
  const runtime = "Each stores or writes an audit record of every call";
  await compare({ runtime, subjects, workloads: [SMALL, TEXT], ratios: [[serve, envoy]] }, setting);
}

export async function startServe(setting: Setting, policy: object): Promise<Subject> {
  const port = await freePort();
  const options = [
    `--config=${save(setting.scratch, `serve-${port}`, policy)}`,
    `--state=${join(setting.scratch, `state-${port}`)}`,
    `--upstream=${setting.upstream}`,
    `--listen=127.0.0.1:${port}`,
  ];
  const proxy = await startProxy([TOOLWEIR, "serve", ...options], port);
  return { name: "serve", enforces: true, ...proxy };
}

function save(folder: string, name: string, policy: object): string {
  const file = join(folder, `${name}.json`);
  writeFileSync(file, JSON.stringify(policy));
  return file;
}

// One measurement: wrk sends the load, and the kernel says how much CPU the gateway spent on it.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { LEDGER_TOKEN } from "../tests/support/ledger.ts";
import { fromRoot } from "../tests/support/paths.ts";
import { freePort } from "../tests/support/ports.ts";
import { run, startServer } from "../tests/support/process.ts";
import { SUCCESS, type Workload } from "./workloads.ts";

export const CONNECTIONS = 16;

/** What every benchmark is given. */
export interface Setting {
  /** The URL of an MCP server that costs next to nothing. */
  upstream: string;
  /** The build to measure, and that of another commit to measure beside it. */
  dist: string;
  baseline?: string;
  /** The URL of a ledger for Envoy, if it is to have one. */
  ledger?: string;
  scratch: string;
  rounds: number;
  seconds: number;
}

export interface Proxy {
  url: string;
  pid: number;
  /** Ends it, and gives the number of lines that it logged. */
  stop(): Promise<number>;
}

/** A running proxy whose cost is wanted. */
export interface Subject extends Proxy {
  name: string;
  /** Whether it judges calls, and so must deny a forbidden one and log every one. */
  enforces: boolean;
  /** To send with every call. */
  headers?: Record<string, string>;
  /** How many callers share the calls. `@account@` in a header stands for the number of one. */
  callers?: number;
  /** The one workload to measure it on, if not all. */
  only?: Workload;
}

/** Subjects on one runtime, whose figures can be compared. */
export interface Lineup {
  runtime: string;
  subjects: Subject[];
  workloads: Workload[];
  ratios: [subject: Subject, peer: Subject][];
}

/**
 * Starts a proxy. Its log goes to `wc`, which takes less from the machine than reading it here
 * would.
 */
export async function startProxy(command: string[], port: number): Promise<Proxy> {
  let logged = 0;
  const server = await startServer("bash", ["-c", 'exec "$@" > >(wc -l)', "bash", ...command], {
    port,
    env: { TOOLWEIR_SECRET: "a secret for the benchmark", TOOLWEIR_LEDGER_TOKEN: LEDGER_TOKEN },
    onLine: (count) => {
      logged = Number(count);
    },
  });
  const url = `http://127.0.0.1:${port}/mcp`;
  return { url, pid: server.pid, stop: () => server.stop().then(() => logged) };
}

/** Starts server.ts, for what needs more of a server than one fixed answer. */
export async function startMcpServer(): Promise<Proxy> {
  const port = await freePort();
  return startProxy(["node", join(import.meta.dirname, "server.ts"), `${port}`], port);
}

export async function measure(subject: Subject, load: Workload, seconds: number, scratch: string) {
  const bodyFile = join(scratch, "body.json");
  writeFileSync(bodyFile, load.body);
  const headers = Object.entries({ ...load.headers, ...subject.headers });
  const before = cpuMicroseconds(subject.pid);
  const calls = await wrk([
    ...["--connections", `${CONNECTIONS}`, "--duration", `${seconds}s`],
    ...headers.flatMap(([name, value]) => ["--header", `${name}: ${value}`]),
    ...[subject.url, "--", bodyFile, SUCCESS],
    ...(subject.callers ? [`${subject.callers}`, "call"] : []),
  ]);
  return { calls, microsecondsPerCall: (cpuMicroseconds(subject.pid) - before) / calls };
}

/** Runs load.lua, and gives the number of calls. Every one must get the expected answer. */
export async function wrk(args: string[]): Promise<number> {
  const script = join(import.meta.dirname, "load.lua");
  const { status, stdout, stderr } = await run("wrk", [
    "-t1",
    "--timeout=20s",
    "-s",
    script,
    ...args,
  ]);
  assert.equal(status, 0, `wrk failed: ${stderr}`);
  const { calls, failed } = JSON.parse(stdout.slice(stdout.lastIndexOf("{")));
  assert(calls > 0 && failed === 0, `${failed} of ${calls} calls failed: wrk ${args.join(" ")}`);
  return calls;
}

/** The time on a CPU of all the process's threads, the one that writes its log included. */
export function cpuMicroseconds(pid: number): number {
  const nanoseconds = (thread: string) =>
    Number.parseInt(readFileSync(`/proc/${pid}/task/${thread}/schedstat`, "utf8"), 10);
  return readdirSync(`/proc/${pid}/task`).reduce((sum, it) => sum + nanoseconds(it), 0) / 1e3;
}

/** A process's CPU time once it stops rising. A port opens before its process has finished starting. */
export async function settledMilliseconds(pid: number): Promise<number> {
  for (;;) {
    const before = cpuMicroseconds(pid);
    await sleep(200);
    if (cpuMicroseconds(pid) - before < 2_000) return cpuMicroseconds(pid) / 1e3;
  }
}

/** A setting for each build, with what to add to the name of its subjects. */
export function builds(setting: Setting): [suffix: string, Setting][] {
  const { baseline } = setting;
  const other: [string, Setting][] = baseline
    ? [[", baseline", { ...setting, dist: baseline }]]
    : [];
  return [["", setting], ...other];
}

/** Runs a program from the project's root, with its output shown. */
export function runShown(command: string, args: string[]): void {
  execFileSync(command, args, { cwd: fromRoot("."), stdio: "inherit" });
}

/** Runs `toolweir export`, and gives the folder that it wrote. */
export function exportFor(
  host: string,
  config: object,
  port: number,
  { upstream, dist, scratch, ledger }: Setting,
) {
  const file = join(scratch, "config.json");
  const out = join(scratch, `${host}-${port}`);
  writeFileSync(file, JSON.stringify(config));
  const options = ["--out", out, "--upstream", upstream];
  if (host === "envoy") options.push("--port", `${port}`);
  if (ledger) options.push("--ledger", ledger);
  execFileSync(join(dist, "toolweir"), ["export", host, file, ...options], { stdio: "pipe" });
  return out;
}

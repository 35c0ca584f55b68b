// One measurement: wrk sends the load, and the kernel says how much CPU the gateway spent on it.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { run } from "../tests/support/process.ts";
import { SUCCESS, type Workload } from "./workloads.ts";

export const CONNECTIONS = 16;

/** A running proxy whose cost is wanted. */
export interface Subject {
  name: string;
  /** Whether it judges calls, and so must deny a forbidden one and log every one. */
  enforces: boolean;
  url: string;
  pid: number;
  /** Ends it, and gives the number of lines that it logged. */
  stop(): Promise<number>;
}

/** Subjects on one runtime, whose figures can be compared. */
export interface Lineup {
  runtime: string;
  subjects: Subject[];
  /** The subject that the others' costs are divided by. */
  peer: Subject;
}

export async function measure(subject: Subject, load: Workload, seconds: number, scratch: string) {
  const bodyFile = join(scratch, "body.json");
  writeFileSync(bodyFile, load.body);
  const before = cpuMicroseconds(subject.pid);
  const wrk = await run("wrk", [
    ...["--threads", "1", "--connections", `${CONNECTIONS}`, "--duration", `${seconds}s`],
    ...Object.entries(load.headers).flatMap(([name, value]) => ["--header", `${name}: ${value}`]),
    ...["--script", join(import.meta.dirname, "load.lua"), subject.url, "--", bodyFile, SUCCESS],
  ]);
  const spent = cpuMicroseconds(subject.pid) - before;
  assert.equal(wrk.status, 0, `wrk failed: ${wrk.stderr}`);

  const { calls, failed }: { calls: number; failed: number } = JSON.parse(
    wrk.stdout.slice(wrk.stdout.lastIndexOf("{")),
  );
  assert(
    calls > 0 && failed === 0,
    `${subject.name}, ${load.name}: ${failed} of ${calls} calls did not get the upstream's answer`,
  );
  return { calls, microsecondsPerCall: spent / calls };
}

const TICKS_PER_SECOND = Number(execFileSync("getconf", ["CLK_TCK"], { encoding: "utf8" }));

/** User and system time of all the process's threads, the one that writes its log included. */
function cpuMicroseconds(pid: number): number {
  const stat = readFileSync(`/proc/${pid}/stat`, "utf8");
  // proc(5): utime and stime are fields 14 and 15, and field 3 follows the name in parentheses.
  const [user, system] = stat
    .slice(stat.lastIndexOf(")") + 2)
    .split(" ")
    .slice(11, 13);
  return ((Number(user) + Number(system)) * 1e6) / TICKS_PER_SECOND;
}

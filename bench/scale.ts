// How the commands and the Worker grow with the size of a config.

import assert from "node:assert/strict";
import { hash } from "node:crypto";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { memoryOf } from "../tests/support/memory.ts";
import { run } from "../tests/support/process.ts";
import { builds, type Setting } from "./measure.ts";
import { printTable, summary } from "./table.ts";
import { startToolweir } from "./worker.ts";
import { SMALL, SUCCESS, UNCOUNTED_POLICY } from "./workloads.ts";

/** A command for `count` things. `file` writes a document, and gives its path. */
type Command = (count: number, file: (name: string, content: object) => string) => string[];

const keyed = (count: number, entry: (n: number) => [string, object]) =>
  Object.fromEntries(Array.from({ length: count }, (_, n) => entry(n)));
const policy = (tools: object) => ({ version: "1", default: "deny", tools });
const diff =
  (name: (n: number) => string): Command =>
  (count, file) => [
    "diff",
    ...[count, count - 1].map((it) =>
      file(`${it}`, policy(keyed(it, (n) => [name(n), { action: "allow" }]))),
    ),
  ];

const COMMANDS: [name: string, count: number, Command][] = [
  [
    "`pin` of tools",
    1_000,
    (count, file) => {
      const tools = Array.from({ length: count }, (_, n) => ({
        name: `tool_${n}`,
        inputSchema: { type: "object" },
      }));
      return ["pin", file("tools", { tools }), "--policy", file("policy", policy({}))];
    },
  ],
  [
    "`check` of policies, each with a grant",
    10_000,
    (count, file) => {
      const policies = keyed(count, (n) => [
        `p${n}`,
        policy({ get_quote: { rate_limit: "10/minute" } }),
      ]);
      const grants = keyed(count, (n) => [
        `g${n}`,
        { policy: `p${n}`, token_sha256: hash("sha256", `${n}`) },
      ]);
      return ["check", file("config", { version: "1", policies, grants })];
    },
  ],
  ["`diff` of literal tools", 9_000, diff((n) => `get_${hash("sha256", `${n}`).slice(0, 12)}`)],
  ["`diff` of globs", 1_000, diff((n) => `service${n}_*`)],
];

export async function benchScale(setting: Setting): Promise<void> {
  const rows: string[][] = [];
  for (const [name, count, command] of COMMANDS) {
    for (const [build, own] of builds(setting)) {
      const times = [await time(command, count / 10, own), await time(command, count, own)];
      rows.push([`${name}: ${count}${build}`, ...times]);
    }
  }
  printTable([["Seconds", "a tenth as many", "all"], ...rows]);

  const memory: string[][] = [];
  for (const [build, own] of builds(setting)) {
    const [few, many] = [await workerMemory(1_000, own), await workerMemory(10_000, own)];
    memory.push([`The Worker${build}`, ...[few, many, many - few].map((it) => it.toFixed(0))]);
  }
  console.log();
  printTable([
    ["MiB, with a regex for each tool", "1,000 tools", "10,000 tools", "more"],
    ...memory,
  ]);
}

async function time(command: Command, count: number, { dist, scratch, rounds }: Setting) {
  function file(name: string, content: object) {
    writeFileSync(join(scratch, `${name}.json`), JSON.stringify(content, null, 2));
    return join(scratch, `${name}.json`);
  }
  const times: number[] = [];
  for (let round = 0; round < Math.min(rounds, 3); round++) {
    const [args, start] = [command(count, file), performance.now()];
    const { status, stdout, stderr } = await run(join(dist, "toolweir"), args);
    if (stdout.includes("too many globs")) return "no verdict";
    assert.equal(status, 0, stderr);
    times.push((performance.now() - start) / 1e3);
  }
  return summary(times, 2);
}

async function workerMemory(count: number, setting: Setting): Promise<number> {
  const rules = (n: number) => ({
    require: [
      { conditions: [{ path: "args.id", op: "regex", value: `^[A-Z]{2,5}-${n}-[0-9]+$` }] },
    ],
  });
  const tools = { ...keyed(count, (n) => [`tool_${n}`, rules(n)]), ...UNCOUNTED_POLICY.tools };
  const { url, pid, stop } = await startToolweir(setting, policy(tools));
  assert.equal(await (await fetch(url, { method: "POST", ...SMALL })).text(), SUCCESS);
  // V8 goes on compiling the module for a while.
  await sleep(3_000);
  const { now } = memoryOf(pid);
  await stop();
  return now;
}

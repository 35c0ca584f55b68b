// `make soak`: long runs through the real hosts, with faults. docs/reliability.md has the method.

import { test } from "node:test";
import { parseArgs } from "node:util";
import { z } from "zod";
import { DEPLOYMENTS } from "./crash/deployments.ts";
import { runCrashes } from "./crash/run.ts";
import { runEndurance } from "./endurance.ts";
import { envoy, worker } from "./gateways.ts";

/** How many calls each run makes, and how many callers the first two have. */
const DEFAULTS = {
  envoy: 1_000_000,
  worker: 200_000,
  callers: 100_000,
  "crash-sqlite": 100_000,
  "crash-postgres": 15_000,
  "crash-worker": 20_000,
};

const { values } = parseArgs({
  options: Object.fromEntries(Object.keys(DEFAULTS).map((name) => [name, { type: "string" }])),
});
const namesRuns = Object.keys(values).some((name) => name !== "callers");
const count = z.coerce.number().int().nonnegative();

/** If the options name any run, the others are left out. */
function sizeOf(name: keyof typeof DEFAULTS): number {
  return count.parse(values[name] ?? (namesRuns && name !== "callers" ? 0 : DEFAULTS[name]));
}

for (const [name, start] of [["envoy", envoy] as const, ["worker", worker] as const]) {
  const calls = sizeOf(name);
  const size = { calls, callers: Math.min(sizeOf("callers"), Math.ceil(calls / 2)) };
  if (calls > 0) test(`${calls} calls through ${name}`, (t) => runEndurance(t, start, size));
}

for (const store of ["sqlite", "postgres", "worker"] as const) {
  const calls = sizeOf(`crash-${store}`);
  if (calls > 0) test(`crashes on ${store}`, (t) => runCrashes(t, DEPLOYMENTS[store], calls));
}

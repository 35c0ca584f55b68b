// usage: node bench/main.ts [PART...] [--rounds N] [--seconds N] [--baseline DIST]
// Runs the benchmarks, or those that are named, and prints their tables as Markdown.

import { mkdtempSync, rmSync } from "node:fs";
import { cpus, tmpdir } from "node:os";
import { join } from "node:path";
import { parseArgs } from "node:util";
import { fromRoot } from "../tests/support/paths.ts";
import { compare } from "./compare.ts";
import { benchCore } from "./core.ts";
import { startEnvoys, startUpstream } from "./envoy.ts";
import { benchFlat } from "./flat.ts";
import { benchLatency } from "./latency.ts";
import { benchLedger } from "./ledger.ts";
import { benchRun, benchServe } from "./local.ts";
import { runShown, type Setting } from "./measure.ts";
import { benchPeers } from "./peers/main.ts";
import { benchScale } from "./scale.ts";
import { benchStart } from "./start.ts";
import { startWorkers } from "./worker.ts";

const script = (name: string) => () => runShown("node", [join(import.meta.dirname, name)]);

const PARTS: Record<string, (setting: Setting) => unknown> = {
  envoy: async (setting) => compare(await startEnvoys(setting), setting),
  latency: benchLatency,
  worker: async (setting) => compare(await startWorkers(setting), setting),
  run: benchRun,
  serve: benchServe,
  peers: benchPeers,
  start: benchStart,
  scale: benchScale,
  flat: benchFlat,
  core: benchCore,
  ledger: benchLedger,
  playground: script("playground.ts"),
  console: script("console.ts"),
  live: script("live.ts"),
  catalogue: script("catalogue.ts"),
};

const { parts, ...options } = readOptions();
const scratch = mkdtempSync(join(tmpdir(), "toolweir-bench-"));
process.on("exit", () => rmSync(scratch, { recursive: true }));

console.log(`${cpus().length} × ${cpus()[0]?.model}`);
const upstream = await startUpstream(scratch);
for (const part of parts) {
  console.log(`\n## ${part}\n`);
  await PARTS[part]?.({ upstream: upstream.url, dist: fromRoot("dist"), scratch, ...options });
}
await upstream.stop();

function readOptions() {
  const { values, positionals } = parseArgs({
    allowPositionals: true,
    options: {
      rounds: { type: "string", default: "21" },
      seconds: { type: "string", default: "1" },
      baseline: { type: "string" },
    },
  });
  const rounds = Number(values.rounds);
  const seconds = Number(values.seconds);
  if (![rounds, seconds].every((n) => Number.isInteger(n) && n > 0)) {
    stop("--rounds and --seconds must be whole numbers above zero");
  }
  const all = Object.keys(PARTS);
  if (!positionals.every((part) => all.includes(part))) stop(`the parts are: ${all.join(", ")}`);
  if (process.platform !== "linux") stop("CPU time is read from /proc, so this needs Linux");
  return {
    parts: positionals.length > 0 ? positionals : all,
    rounds,
    seconds,
    baseline: values.baseline,
  };
}

function stop(message: string): never {
  console.error(`bench: ${message}`);
  process.exit(2);
}

// The size of each build, and the CPU that a fresh process spends until it has served one call.

import assert from "node:assert/strict";
import { globSync, readFileSync } from "node:fs";
import { gzipSync } from "node:zlib";
import { fromRoot } from "../tests/support/paths.ts";
import { startBareEnvoy, startFilter } from "./envoy.ts";
import { builds, cpuMicroseconds, type Setting, settledMilliseconds } from "./measure.ts";
import { printTable, summary } from "./table.ts";
import { startJavaScript, startToolweir } from "./worker.ts";
import { SMALL, SUCCESS } from "./workloads.ts";

const BUILDS = {
  "Envoy filter": "dist/toolweir-envoy.wasm",
  Worker: "dist/worker/*.{js,wasm}",
  playground: "dist/playground/**/*.*",
};

const STARTERS = {
  "Envoy, no filter": startBareEnvoy,
  "Envoy, Toolweir": startFilter,
  "workerd, JavaScript pass-through": startJavaScript,
  "workerd, Toolweir": startToolweir,
};

export async function benchStart(setting: Setting): Promise<void> {
  const sizes = Object.entries(BUILDS).map(([name, pattern]) => {
    const files = globSync(fromRoot(pattern)).map((path) => readFileSync(path));
    return [name, kilobytes(files), kilobytes(files.map((it) => gzipSync(it, { level: 9 })))];
  });
  printTable([["", "KB", "KB gzipped"], ...sizes]);

  const rows: string[][] = [];
  const starters = Object.entries(STARTERS).flatMap(([name, start]) =>
    builds(setting)
      .slice(0, name.includes("Toolweir") ? 2 : 1)
      .map(([suffix, own]) => [name + suffix, () => start(own)] as const),
  );
  for (const [name, start] of starters) {
    const [starts, firsts]: [number[], number[]] = [[], []];
    for (let round = 0; round < setting.rounds; round++) {
      const { url, pid, stop } = await start();
      const ready = await settledMilliseconds(pid);
      assert.equal(await (await fetch(url, { method: "POST", ...SMALL })).text(), SUCCESS);
      starts.push(ready);
      firsts.push(cpuMicroseconds(pid) / 1e3 - ready);
      await stop();
    }
    rows.push([name, summary(starts, 0), summary(firsts, 1)]);
  }
  console.log();
  printTable([["CPU in ms", "to start", "for the first call"], ...rows]);
}

function kilobytes(files: Buffer[]): string {
  return (files.reduce((sum, file) => sum + file.length, 0) / 1e3).toFixed(0);
}

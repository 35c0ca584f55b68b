// usage: node bench/main.ts [--rounds N] [--seconds N]
// The CPU that a gateway spends on one call, beside its peer's. A machine's speed drifts, so the
// subjects take turns, and each ratio is the median of ratios taken within a round.

import assert from "node:assert/strict";
import { mkdtempSync, rmSync } from "node:fs";
import { cpus, tmpdir } from "node:os";
import { join } from "node:path";
import { parseArgs } from "node:util";
import { startEnvoys, startUpstream } from "./envoy.ts";
import { CONNECTIONS, type Lineup, measure, type Subject } from "./measure.ts";
import { FORBIDDEN, SUCCESS, WORKLOADS, type Workload } from "./workloads.ts";

/** One table for each runtime. */
const LINEUPS = [startEnvoys];

const { rounds, seconds } = readOptions();
const scratch = mkdtempSync(join(tmpdir(), "toolweir-bench-"));
process.on("exit", () => rmSync(scratch, { recursive: true }));

const upstream = await startUpstream(scratch);
for (const start of LINEUPS) await compare(await start(upstream.url, scratch));
await upstream.stop();

async function compare({ runtime, subjects, peer }: Lineup) {
  for (const subject of subjects) await checkEnforcement(subject);
  const calls = new Map<Subject, number>();
  const samples: { subject: Subject; workload: Workload; cost: number }[] = [];

  // Round 0 is short and is thrown away: it warms the compiled code and the connection pools.
  for (let round = 0; round <= rounds; round++) {
    console.error(round === 0 ? "warming up" : `round ${round} of ${rounds}`);
    const first = round % subjects.length;
    for (const workload of WORKLOADS) {
      for (const subject of [...subjects.slice(first), ...subjects.slice(0, first)]) {
        const result = await measure(subject, workload, round === 0 ? 1 : seconds, scratch);
        calls.set(subject, (calls.get(subject) ?? 0) + result.calls);
        if (round > 0) samples.push({ subject, workload, cost: result.microsecondsPerCall });
      }
    }
  }
  for (const subject of subjects) {
    const [logged, sent] = [await subject.stop(), calls.get(subject) ?? 0];
    assert(
      !subject.enforces || logged >= sent,
      `${subject.name} logged ${logged} of ${sent} calls`,
    );
  }

  const costs = (subject: Subject, workload: Workload) =>
    samples.filter((s) => s.subject === subject && s.workload === workload).map((s) => s.cost);
  const ratios = (subject: Subject, workload: Workload) =>
    costs(subject, workload).map((cost, round) => cost / Number(costs(peer, workload)[round]));
  const rivals = subjects.filter((subject) => subject.enforces && subject !== peer);

  console.log(`\n${runtime}; ${cpus().length} × ${cpus()[0]?.model}`);
  console.log(
    `CPU per call in µs: median (range) of ${rounds} × ${seconds} s, ${CONNECTIONS} connections\n`,
  );
  printTable([
    ["", ...WORKLOADS.map(({ name }) => name)],
    ...subjects.map((s) => [s.name, ...WORKLOADS.map((w) => summary(costs(s, w), 0))]),
    ...rivals.map((s) => [
      `${s.name} / ${peer.name}`,
      ...WORKLOADS.map((w) => summary(ratios(s, w), 2)),
    ]),
  ]);
}

/** A gateway that let everything through would look fast. */
async function checkEnforcement({ name, url, enforces }: Subject) {
  const { headers, body } = FORBIDDEN;
  const answer = await (await fetch(url, { method: "POST", headers, body })).text();
  assert.equal(answer !== SUCCESS, enforces, `${name} answered a forbidden call with: ${answer}`);
}

function summary(values: number[], digits: number): string {
  const sorted = values.toSorted((a, b) => a - b);
  const middle = (sorted.length - 1) / 2;
  const median = (Number(sorted[Math.floor(middle)]) + Number(sorted[Math.ceil(middle)])) / 2;
  return `${median.toFixed(digits)} (${sorted[0]?.toFixed(digits)}-${sorted.at(-1)?.toFixed(digits)})`;
}

/** As Markdown, ready for the docs. */
function printTable([header = [], ...rows]: string[][]) {
  const widths = header.map((_, i) => Math.max(...[header, ...rows].map((r) => r[i]?.length ?? 0)));
  for (const row of [header, widths.map((width) => "-".repeat(width)), ...rows]) {
    console.log(`| ${row.map((cell, i) => cell.padEnd(widths[i] ?? 0)).join(" | ")} |`);
  }
}

function readOptions() {
  const { values } = parseArgs({
    options: {
      rounds: { type: "string", default: "5" },
      seconds: { type: "string", default: "2" },
    },
  });
  const [rounds, seconds] = [Number(values.rounds), Number(values.seconds)];
  if (![rounds, seconds].every((n) => Number.isInteger(n) && n > 0)) {
    stop("--rounds and --seconds must be whole numbers above zero");
  }
  if (process.platform !== "linux") stop("CPU time is read from /proc, so this needs Linux");
  return { rounds, seconds };
}

function stop(message: string): never {
  console.error(`bench: ${message}`);
  process.exit(2);
}

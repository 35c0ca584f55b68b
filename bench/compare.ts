// The CPU that a gateway spends on one call, beside its peer's. A machine's speed drifts, so the
// subjects take turns, and each ratio is the median of ratios taken within a round.

import assert from "node:assert/strict";
import { CONNECTIONS, type Lineup, measure, type Setting, type Subject } from "./measure.ts";
import { printTable, summary } from "./table.ts";
import { FORBIDDEN, SUCCESS, type Workload } from "./workloads.ts";

export async function compare(lineup: Lineup, { rounds, seconds, scratch }: Setting) {
  const { runtime, subjects, workloads, ratios } = lineup;
  for (const subject of subjects) await checkEnforcement(subject);
  const calls = new Map<Subject, number>();
  const samples: { subject: Subject; workload: Workload; cost: number }[] = [];

  // Round 0 is thrown away: it warms the compiled code and the connection pools.
  for (let round = 0; round <= rounds; round++) {
    console.error(round === 0 ? "warming up" : `round ${round} of ${rounds}`);
    const first = round % subjects.length;
    for (const workload of workloads) {
      for (const subject of [...subjects.slice(first), ...subjects.slice(0, first)]) {
        if (subject.only && subject.only !== workload) continue;
        const result = await measure(subject, workload, seconds, scratch);
        calls.set(subject, (calls.get(subject) ?? 0) + result.calls);
        if (round > 0) samples.push({ subject, workload, cost: result.microsecondsPerCall });
      }
    }
  }
  for (const subject of subjects) {
    const logged = await subject.stop();
    const sent = calls.get(subject) ?? 0;
    assert(
      !subject.enforces || logged >= sent,
      `${subject.name} logged ${logged} of ${sent} calls`,
    );
  }

  const costs = (subject: Subject, workload: Workload) =>
    samples.filter((s) => s.subject === subject && s.workload === workload).map((s) => s.cost);
  const ratio = (subject: Subject, peer: Subject, workload: Workload) =>
    costs(subject, workload).map((cost, round) => cost / Number(costs(peer, workload)[round]));

  console.log(
    `${runtime}. CPU per call in µs: median (range) of ${rounds} × ${seconds} s, ${CONNECTIONS} connections\n`,
  );
  printTable([
    ["", ...workloads.map(({ name }) => name)],
    ...subjects.map((s) => [s.name, ...workloads.map((w) => summary(costs(s, w), 0))]),
    ...ratios.map(([s, peer]) => [
      `${s.name} / ${peer.name}`,
      ...workloads.map((w) => summary(ratio(s, peer, w), 2)),
    ]),
  ]);
}

/**
 * Checks that a subject denies a forbidden call: one that let everything through would look fast.
 */
async function checkEnforcement({ name, url, enforces, headers: own }: Subject) {
  const request = {
    method: "POST",
    body: FORBIDDEN.body,
    headers: Object.entries({ ...FORBIDDEN.headers, ...own }).map(
      ([header, value]): [string, string] => [header, value.replace("@account@", "1")],
    ),
  };
  const answer = await (await fetch(url, request)).text();
  assert.equal(answer !== SUCCESS, enforces, `${name} answered a forbidden call with: ${answer}`);
}

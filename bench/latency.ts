// What a filter adds to a call's latency in Envoy, at a fixed rate that does not wait for answers.

import assert from "node:assert/strict";
import { Agent, request } from "node:http";
import { text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { startBareEnvoy, startFilter, startNativeEnvoy } from "./envoy.ts";
import type { Setting, Subject } from "./measure.ts";
import { printTable, quantile, summary } from "./table.ts";
import { SMALL, SUCCESS } from "./workloads.ts";

const CALLS_PER_SECOND = 1_000;
const agent = new Agent({ keepAlive: true });

export async function benchLatency(setting: Setting): Promise<void> {
  const subjects: Subject[] = [];
  for (const start of [startBareEnvoy, startNativeEnvoy, startFilter])
    subjects.push(await start(setting));
  const runs = subjects.map((): number[][] => []);
  for (let round = 0; round <= setting.rounds; round++) {
    for (const [index, subject] of subjects.entries()) {
      const latencies = await load(subject, setting.seconds);
      if (round > 0) runs[index]?.push(latencies);
    }
  }
  agent.destroy();
  await Promise.all(subjects.map((subject) => subject.stop()));

  const at = (index: number, share: number) => (runs[index] ?? []).map((it) => quantile(it, share));
  const added = (index: number, share: number) =>
    index === 0 ? [] : at(index, share).map((it, round) => it - Number(at(0, share)[round]));
  printTable([
    [`µs at ${CALLS_PER_SECOND} calls a second`, "p50", "added", "p99", "added"],
    ...subjects.map(({ name }, index) => [
      name,
      ...[0.5, 0.99].flatMap((share) => [
        summary(at(index, share), 0),
        summary(added(index, share), 0),
      ]),
    ]),
  ]);
}

async function load({ url }: Subject, seconds: number): Promise<number[]> {
  const start = performance.now();
  const total = seconds * CALLS_PER_SECOND;
  const calls: Promise<number>[] = [];
  while (calls.length < total) {
    const due = Math.min(total, ((performance.now() - start) * CALLS_PER_SECOND) / 1e3);
    while (calls.length < due) calls.push(call(url));
    await sleep(1);
  }
  return Promise.all(calls);
}

async function call(url: string): Promise<number> {
  const start = performance.now();
  const answer = await new Promise<string>((resolve, reject) => {
    const options = { method: "POST", agent, headers: SMALL.headers };
    request(url, options, (response) => resolve(text(response)))
      .on("error", reject)
      .end(SMALL.body);
  });
  assert.equal(answer, SUCCESS);
  return (performance.now() - start) * 1e3;
}

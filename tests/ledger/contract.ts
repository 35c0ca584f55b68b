// Runs the cases of contract.yaml on a store. Anything that speaks the wire format can be one.

import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import type { TestContext } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { parse } from "yaml";
import { z } from "zod";
import { assertMatches, isMap, Range, show } from "../runner/match.ts";
import { encodeRequest } from "../support/ledger.ts";

/** Takes an encoded request, and gives its encoded answer. */
export type Store = (request: string) => Promise<string>;

type Values = Record<string, unknown>;

const send = { send: z.unknown(), account: z.string().default("main") };
const step = z.union([
  z.strictObject({ sleep: z.number() }),
  z.strictObject({
    ...send,
    expect: z.unknown(),
    keep: z.record(z.string(), z.string()).optional(),
  }),
  z.strictObject({ ...send, tally: z.array(z.tuple([z.int(), z.unknown()])) }),
]);

const { cases } = z
  .strictObject({
    parts: z.unknown(),
    cases: z.array(z.strictObject({ name: z.string(), steps: z.array(step) })),
  })
  .parse(
    parse(readFileSync(join(import.meta.dirname, "contract.yaml"), "utf8"), {
      merge: true,
      maxAliasCount: -1,
      customTags: [{ tag: "!range", resolve: Range.parse }],
    }),
  );

/** Each case has accounts of its own, so they may all run at once, and on a store that is in use. */
export async function runContract(t: TestContext, store: Store): Promise<void> {
  await Promise.all(cases.map(({ name, steps }) => t.test(name, () => runCase(steps, store))));
}

async function runCase(steps: z.infer<typeof step>[], store: Store) {
  const id = randomUUID();
  const kept: Values = {};
  for (const [index, step] of steps.entries()) {
    const where = `the answer to step ${index + 1}`;
    if ("sleep" in step) {
      await sleep(step.sleep * 1000);
      continue;
    }
    const apply = async (values: Values) => {
      const request = encodeRequest(`caller/${id}/${step.account}`, fill(step.send, values));
      const { version, body } = JSON.parse(await store(request));
      assert.equal(version, 1);
      return body;
    };

    if ("tally" in step) {
      const length = step.tally.reduce((sum, [count]) => sum + count, 0);
      const answers = await Promise.all(Array.from({ length }, (_, i) => apply({ ...kept, i })));
      for (const [count, pattern] of step.tally) {
        const found = answers.filter((answer) => matches(answer, pattern)).length;
        assert.equal(found, count, `${where} was ${show(pattern)} ${found} times, not ${count}`);
      }
    } else {
      const answer = await apply(kept);
      assertMatches(answer, fill(step.expect, kept), where);
      for (const [name, path] of Object.entries(step.keep ?? {})) {
        kept[name] = path.split(".").reduce((value, key) => value[key], answer);
      }
    }
  }
}

/** Puts in each `$name`, and makes a list of each `{ times, each }`. */
function fill(template: unknown, values: Values): unknown {
  if (typeof template === "string") {
    const value = (name: string) => values[name] ?? assert.fail(`nothing is kept as ${name}`);
    if (/^\$\w+$/.test(template)) return value(template.slice(1));
    return template.replace(/\$(\w+)/g, (_, name) => String(value(name)));
  }
  if (Array.isArray(template)) return template.map((item) => fill(item, values));
  if (!isMap(template)) return template;
  if (typeof template.times === "number") {
    return Array.from({ length: template.times }, (_, i) => fill(template.each, { ...values, i }));
  }
  return Object.fromEntries(Object.entries(template).map(([key, v]) => [key, fill(v, values)]));
}

function matches(answer: unknown, pattern: unknown): boolean {
  try {
    assertMatches(answer, pattern, "");
    return true;
  } catch {
    return false;
  }
}

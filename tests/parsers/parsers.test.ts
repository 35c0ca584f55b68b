// Whatever the core forwards means the same to the parsers that MCP servers use.
//
// PARSER_CASES sets how many bodies are made. PARSER_CORPUS names a folder of further ones.

import assert from "node:assert/strict";
import { globSync, readFileSync } from "node:fs";
import { test } from "node:test";
import { Dice } from "../support/dice.ts";
import { anyBody } from "./bodies.ts";
import { type Meaning, readByCore, readByJavaScript, readByPython } from "./readers.ts";

const CASES = Number(process.env.PARSER_CASES ?? 5_000);
const BATCH = 5_000;
/** An audit record cuts a longer name short. */
const MAX_NAME_CHARS = 256;

const MAX_AMOUNT = 100;
const isSmall = { path: "args.amount", op: "lte", value: MAX_AMOUNT };
const POLICY = {
  version: "1",
  default: "allow",
  tools: { pay: { require: [{ conditions: [isSmall] }] } },
};

test("JavaScript and Python read what is forwarded as it was judged", (t) => {
  const dice = new Dice(1);
  let forwarded = 0;
  for (let left = CASES; left > 0; left -= BATCH) {
    forwarded += compare(Array.from({ length: Math.min(left, BATCH) }, () => anyBody(dice)));
  }
  t.diagnostic(`${forwarded} of ${CASES} bodies were forwarded`);
  assert.ok(forwarded > CASES / 5 && forwarded < CASES * 0.8, "the bodies are too one-sided");

  if (process.env.PARSER_CORPUS) {
    const bodies = corpus(process.env.PARSER_CORPUS);
    t.diagnostic(`${compare(bodies)} of ${bodies.length} bodies from the corpus were forwarded`);
  }
});

/** Asserts that all three readers agree, and returns how many bodies were forwarded. */
function compare(all: Buffer[]): number {
  const verdicts = readByCore(POLICY, all);
  const bodies = all.filter((_, index) => verdicts[index]);
  const judged = verdicts.filter((meaning) => meaning !== undefined);
  for (const read of [readByJavaScript, readByPython]) {
    const meanings = read(bodies);
    assert.equal(meanings.length, bodies.length);
    for (const [index, meaning] of meanings.entries()) {
      const seen = { reader: read.name, body: String(bodies[index]) };
      assert.deepEqual({ ...seen, ...asRecorded(meaning) }, { ...seen, ...judged[index] });
      if (meaning.name === "pay") {
        assert.ok(Number(Object(meaning.arguments).amount) <= MAX_AMOUNT, seen.body);
      }
    }
  }
  return bodies.length;
}

function asRecorded(meaning: Meaning): Meaning {
  const clipped = (name: unknown) => {
    const characters = typeof name === "string" ? [...name] : [];
    const isLong = characters.length > MAX_NAME_CHARS;
    return isLong ? `${characters.slice(0, MAX_NAME_CHARS).join("")}…` : name;
  };
  return { ...meaning, method: clipped(meaning.method), name: clipped(meaning.name) };
}

/** Each file as a body, and as an argument in one, which is how the fuzzer uses it. */
function corpus(folder: string): Buffer[] {
  const files = globSync(`${folder}/*`).map((file) => readFileSync(file));
  assert.ok(files.length > 0, `${folder} has no files`);
  const call =
    '{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"a","arguments":{"x":';
  return files.flatMap((it) => [it, Buffer.concat([Buffer.from(call), it, Buffer.from("}}}")])]);
}

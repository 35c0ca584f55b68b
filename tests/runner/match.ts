// Comparing what happened with the patterns in a scenario.

import assert from "node:assert/strict";
import { inspect } from "node:util";

/** The numbers from `low` to `high`, both included. Scenarios write `!range 1..60`. */
export class Range {
  readonly low: number;
  readonly high: number;

  static parse(text: string): Range {
    const [, low, high] = /^(\d+)\.\.(\d+)$/.exec(text) ?? assert.fail(`not LOW..HIGH: ${text}`);
    return new Range(Number(low), Number(high));
  }

  constructor(low: number, high: number) {
    this.low = low;
    this.high = high;
  }
}

/**
 * A map matches if the keys that it names do, a list if it has the same length and each element
 * does. `null` also matches what is absent, and a pattern matches the text of a string or number.
 */
export function assertMatches(actual: unknown, expected: unknown, path: string): void {
  const check = (holds: boolean) => {
    if (!holds) assert.fail(`${path} is ${show(actual)}, expected ${show(expected)}`);
  };
  if (expected instanceof RegExp) {
    check(["string", "number"].includes(typeof actual) && expected.test(String(actual)));
  } else if (expected instanceof Range) {
    check(typeof actual === "number" && expected.low <= actual && actual <= expected.high);
  } else if (Array.isArray(expected)) {
    check(Array.isArray(actual) && actual.length === expected.length);
    for (const [index, element] of expected.entries()) {
      assertMatches((actual as unknown[])[index], element, `${path}[${index}]`);
    }
  } else if (isMap(expected)) {
    check(typeof actual === "object" && actual !== null);
    for (const [key, value] of Object.entries(expected)) {
      assertMatches((actual as Record<string, unknown>)[key], value, `${path}.${key}`);
    }
  } else {
    check((actual ?? null) === expected);
  }
}

export function assertSameBytes(actual: Buffer, expected: Buffer, what: string): void {
  if (!actual.equals(expected))
    assert.fail(`${what} is\n${show(actual)}\nexpected\n${show(expected)}`);
}

export function isMap(value: unknown): value is Record<string, unknown> {
  return typeof value === "object" && value !== null && value.constructor === Object;
}

export function show(value: unknown): string {
  const shown = Buffer.isBuffer(value) ? value.toString() : value;
  return inspect(shown, { depth: 8, maxStringLength: 1200, breakLength: 160 });
}

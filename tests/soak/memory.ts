// Whether a process's resident memory levels off over a run.

import assert from "node:assert/strict";
import { memoryOf } from "../support/memory.ts";

/** How much more memory the last quarter of a run may use than the quarter before it. */
const MAX_GROWTH = 1.05;
/** A small process varies by more than that share, through its allocator alone. */
const NOISE_MIB = 2;

export class MemorySamples {
  readonly #mebibytes: number[] = [];

  take(pid: number): void {
    this.#mebibytes.push(memoryOf(pid).now);
  }

  /** The median of each quarter of the samples, in MiB. */
  quarters(): number[] {
    const size = this.#mebibytes.length / 4;
    return [0, 1, 2, 3].map((index) => {
      const sorted = this.#mebibytes.slice(size * index, size * (index + 1)).sort((a, b) => a - b);
      return Math.round(sorted[sorted.length >> 1] ?? Number.NaN);
    });
  }

  assertFlat(name: string): void {
    const [third = 0, last = 0] = this.quarters().slice(2);
    const allowed = Math.max(third * MAX_GROWTH, third + NOISE_MIB);
    assert.ok(last <= allowed, `the memory of ${name} grew from ${third} to ${last} MiB`);
  }
}

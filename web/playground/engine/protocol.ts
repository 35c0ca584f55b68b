// What passes between the page and a worker.

import type { jobs } from "./jobs.ts";

export type Job = keyof typeof jobs;
export type Input<J extends Job> = Parameters<(typeof jobs)[J]>[0];
export type Output<J extends Job> = Awaited<ReturnType<(typeof jobs)[J]>>;

export interface Request {
  job: Job;
  input: unknown;
  /** Comes with a worker's first job. */
  wasm?: WebAssembly.Module;
}

export type Reply = { output: unknown } | { error: string; isFatal: boolean };

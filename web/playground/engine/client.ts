// The engine runs in workers, so that no input can freeze the page.

import { effect, type ReadonlySignal, signal } from "@preact/signals";
import wasmUrl from "../../../build/playground/toolweir.wasm?url";
import type { Input, Job, Output, Reply, Request } from "./protocol.ts";

const TIMEOUT_SECONDS = 30;

let compiled: Promise<WebAssembly.Module> | undefined;

/** Not streamed, because that fails on a host that does not know wasm's media type. */
async function compile(): Promise<WebAssembly.Module> {
  try {
    const response = await fetch(wasmUrl);
    if (!response.ok) throw new Error(`HTTP ${response.status}`);
    return await WebAssembly.compile(await response.arrayBuffer());
  } catch (error) {
    compiled = undefined;
    throw new Error(`The engine could not be loaded (${(error as Error).message}). Try a reload.`);
  }
}

/** One worker, which does one job at a time and is replaced if it fails or takes too long. */
export class Engine {
  #worker: Worker | undefined;
  #queue: Promise<unknown> = Promise.resolve();

  run<J extends Job>(job: J, input: Input<J>): Promise<Output<J>> {
    const result = this.#queue.then(() => this.#post(job, input));
    this.#queue = result.catch(() => {});
    return result as Promise<Output<J>>;
  }

  async #post(job: Job, input: unknown): Promise<unknown> {
    compiled ??= compile();
    const wasm = await compiled;
    const request: Request = { job, input, wasm: this.#worker ? undefined : wasm };
    this.#worker ??= new Worker(new URL("./worker.ts", import.meta.url));
    const worker = this.#worker;
    let timer: number | undefined;
    const reply = await new Promise<Reply>((resolve) => {
      const fail = (error: string) => resolve({ error, isFatal: true });
      const late = `The engine was stopped after ${TIMEOUT_SECONDS} seconds. Try a smaller input.`;
      timer = setTimeout(fail, TIMEOUT_SECONDS * 1000, late);
      worker.onmessage = ({ data }) => resolve(data);
      worker.onerror = () => fail("The engine could not be started. Try a reload.");
      worker.postMessage(request);
    });
    clearTimeout(timer);
    if ("output" in reply) return reply.output;
    if (reply.isFatal) {
      worker.terminate();
      this.#worker = undefined;
    }
    throw new Error(reply.error);
  }
}

/** The latest job to have ended. Every field is undefined until one has. */
export interface JobResult<J extends Job> {
  input?: Input<J>;
  output?: Output<J>;
  error?: string;
}

/**
 * Runs a job whenever the signals that `read` uses change. Inputs that come while it runs are
 * skipped but for the last, so fast typing builds no backlog.
 */
export function watchJob<J extends Job>(
  engine: Engine,
  job: J,
  read: () => Input<J> | undefined,
  { afterMs = 0 } = {},
): ReadonlySignal<JobResult<J>> {
  const answer = signal<JobResult<J>>({});
  let wanted: Input<J> | undefined;
  let isRunning = false;

  async function catchUp() {
    if (isRunning) return;
    isRunning = true;
    for (let input: Input<J> | undefined; wanted && wanted !== input; ) {
      input = wanted;
      const ended = await engine.run(job, input).then(
        (output) => ({ output }),
        (error: Error) => ({ error: error.message }),
      );
      if (wanted) answer.value = { input, ...ended };
    }
    isRunning = false;
  }

  effect(() => {
    wanted = read();
    if (!wanted) answer.value = {};
    else if (!afterMs) void catchUp();
    else {
      const timer = setTimeout(catchUp, afterMs);
      return () => clearTimeout(timer);
    }
    return undefined;
  });
  return answer;
}

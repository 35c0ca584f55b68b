// The Worker's module: it starts the wasm, and gives its exports the shapes that the runtime wants.

import { DurableObject } from "cloudflare:workers";
import * as wasm from "#worker-core";
import config from "./config.json";
import module from "./toolweir.wasm";

// Rust's tasks are woken through queueMicrotask, which in workerd costs several times what a promise
// does. A request that is stopped at its CPU limit loses its microtasks, so `ready` runs what is left.
const microtasks: (() => void)[] = [];
globalThis.queueMicrotask = (task) => {
  microtasks.push(task as () => void);
  Promise.resolve().then(runMicrotask);
};

function runMicrotask() {
  microtasks.shift()?.();
}

wasm.initSync({ module });
let instance = 0;
start();

function start() {
  instance++;
  microtasks.length = 0;
  wasm.restartIfInterrupted();
  wasm.loadConfig(config);
}

/** Runs before each event. Gives the number of the wasm instance that will handle it. */
function ready(): number {
  if (wasm.restartIfInterrupted()) start();
  if (microtasks.length > 0) Promise.resolve().then(runMicrotask);
  return instance;
}

/** Makes a Durable Object's Rust half. If that is lost in a restart, the object is reset too. */
function attach<T>(state: DurableObjectState, make: () => T): () => T {
  const madeIn = ready();
  const object = make();
  return () => {
    if (ready() !== madeIn) state.abort("the Worker has restarted");
    return object;
  };
}

export default {
  fetch(request, env, context) {
    ready();
    const response = wasm.fetch(request, env, context);
    // Without this, a request whose client leaves is dropped at its next await: its memory in wasm
    // is never freed, and its audit line is never written.
    context.waitUntil(response);
    return response;
  },
} satisfies ExportedHandler;

// During a deploy, isolates and objects of different releases call each other. So the methods
// below keep their names, arguments and results.

export class Account extends DurableObject {
  readonly #object = attach(this.ctx, () => new wasm.Account(this.ctx, this.env));

  apply(request: string): string | Promise<string> {
    return this.#object().apply(request);
  }

  override alarm(): Promise<void> {
    return this.#object().alarm();
  }
}

export class AuditLog extends DurableObject {
  readonly #object = attach(this.ctx, () => new wasm.AuditLog(this.ctx, this.env));

  append(records: string[]): Promise<void> {
    return this.#object().append(records);
  }

  query(statement: string): string {
    return this.#object().query(statement);
  }

  write(statements: string): void {
    this.#object().write(statements);
  }

  override alarm(): Promise<void> {
    return this.#object().alarm();
  }
}

// Types around the wasm bindings, which pass only text.

import instantiate, * as core from "#playground-core";
import type * as T from "./types.ts";

let isLoaded = false;

export async function load(wasm: URL | Uint8Array | WebAssembly.Module): Promise<void> {
  await instantiate({ module_or_path: wasm });
  isLoaded = true;
}

function engine() {
  if (!isLoaded) throw new Error("the engine is not loaded: await init() first");
  return core;
}

/** A policy that does not load. */
export class PolicyError extends Error {
  override name = "PolicyError";
  diagnostics: T.Diagnostic[];

  constructor(diagnostics: T.Diagnostic[]) {
    super(diagnostics.map((it) => `${it.line}:${it.column}: ${it.message}`).join("\n"));
    this.diagnostics = diagnostics;
  }
}

/** A gateway with one policy, a ledger in memory, and a clock that moves only when told to. */
export class Simulator {
  readonly #core: core.Simulator;

  /** `policy` is JSON or YAML. Throws a {@link PolicyError}. */
  constructor(policy: string, now = Date.now()) {
    try {
      this.#core = new (engine().Simulator)(policy, now);
    } catch (error) {
      throw typeof error === "string" ? new PolicyError(JSON.parse(error)) : error;
    }
  }

  /** What loading found. {@link lint} looks further. */
  warnings(): T.Diagnostic[] {
    return JSON.parse(this.#core.warnings());
  }

  /** Calls a tool. To judge a number that a double cannot hold, use {@link send}. */
  call(name: string, args: object = {}, caller: T.Caller = {}): T.Evaluation {
    const params = { name, arguments: args };
    const message = { jsonrpc: "2.0", id: 1, method: "tools/call", params };
    return this.send(JSON.stringify(message), caller);
  }

  /** Sends the text of one JSON-RPC message. */
  send(body: string, caller: T.Caller = {}): T.Evaluation {
    this.#become(caller);
    return JSON.parse(this.#core.send(body));
  }

  /** What the client gets if the server so answers the last message, if that was forwarded. */
  answer(body: string): string | undefined {
    return this.#core.answer(body);
  }

  /** The clock, as `Date.now()`. To the ledger, one that goes back stands still. */
  get now(): number {
    return this.#core.now();
  }

  set now(time: number) {
    this.#core.set_time(time);
  }

  /** Forgets every message so far. */
  restart(now = Date.now()): void {
    this.#core.restart(now);
  }

  /** The calls that wait for a person, or that one has decided on, oldest first. */
  approvals(): T.Approval[] {
    return JSON.parse(this.#core.approvals());
  }

  /** Gives whether the call was waiting. */
  approve(id: string): boolean {
    return this.#core.approve(id);
  }

  /** Gives whether the call was waiting or approved. */
  refuse(id: string, reason?: string): boolean {
    return this.#core.refuse(id, reason);
  }

  /** How much is used of each limit that counts this caller's calls. */
  usage(caller: T.Caller = {}): T.Gauge[] {
    this.#become(caller);
    return JSON.parse(this.#core.usage());
  }

  /** What is remembered of this caller's calls. */
  notes(caller: T.Caller = {}): T.Note[] {
    this.#become(caller);
    const notes: [string, string | null][] = JSON.parse(this.#core.notes());
    return notes.map(([path, value]) => ({ path, value }));
  }

  /** Where a rule stands in the policy's text. */
  locate(rule: string): T.Span | null {
    return JSON.parse(this.#core.locate(rule));
  }

  /** The tools that the policy's `tools` names, not by a glob. */
  tools(): string[] {
    return JSON.parse(this.#core.tools());
  }

  standing(tool: string): T.Standing {
    return JSON.parse(this.#core.standing(tool));
  }

  /** The policy's text with this tool so treated, and every other rule and comment as it was. */
  treat(tool: string, treatment: T.Treatment): string {
    return this.treatWith(tool, treatment, {}).policy;
  }

  /**
   * As {@link treat}, but a `rate_limit` or a `reason` that is taken out goes on the tool's shelf,
   * and comes back when that shelf is passed with the treatment that it was written for.
   */
  treatWith(tool: string, treatment: T.Treatment, shelf: T.Shelf): T.Treated {
    const [policy, next] = JSON.parse(this.#core.treat(tool, treatment, JSON.stringify(shelf)));
    return { policy, shelf: next };
  }

  /** The policy's text with these rules, which are JSON, in place of the tool's own entry. */
  setRules(tool: string, rules: string): string {
    return this.#core.set_rules(tool, rules);
  }

  /** The policy's text with the definitions in this `tools/list` result pinned, and no others. */
  pin(tools: string): string {
    return this.#core.pin(tools);
  }

  /** The tools of a `tools/list` result that are not as pinned; `null` if the policy has no pins. */
  drift(tools: string): Map<string, T.Drift> | null {
    const found = this.#core.drift(tools);
    return found === undefined ? null : new Map(JSON.parse(found));
  }

  /** Gives its memory back now, without waiting for the garbage collector. */
  free(): void {
    this.#core.free();
  }

  #become({ id, claims, session }: T.Caller) {
    this.#core.set_caller(id ?? "anonymous", claims, session);
  }
}

/** All that `toolweir check` finds; with a `tools/list` result, all that `check --tools` does. */
export function lint(policy: string, tools?: string): T.Diagnostic[] {
  return JSON.parse(engine().lint(policy, tools));
}

/** A file's bytes as text, as the command line reads them. `name` is for the error. */
export function decode(name: string, bytes: Uint8Array): string {
  return engine().decode(name, bytes);
}

/** Whether a policy is JSON, with or without comments, and not YAML. */
export function isJson(policy: string): boolean {
  return engine().is_json(policy);
}

/** The JSON of a tool list, which may have come in an event stream. */
export function listJson(tools: string): string {
  return engine().list_json(tools);
}

/** The JSON Schema of a policy. */
export function policySchema(): object {
  return JSON.parse(engine().policy_schema());
}

/** Judges a `tools/list` result, or reads a record from a catalogue. */
export function scan(
  tools: string,
  { label = "server", approvals = false, budget = "" } = {},
): T.Scan {
  return JSON.parse(engine().scan(tools, label, approvals, budget));
}

/** What `toolweir scan --draft` finds in servers that one agent uses. `token` is its grant's. */
export function leaks(
  servers: { label: string; tools: string }[],
  { token, approvals = false }: { token: string; approvals?: boolean },
): T.Leaks {
  const [labels, texts] = [servers.map((it) => it.label), servers.map((it) => it.tools)];
  return JSON.parse(engine().leaks(labels, texts, approvals, token));
}

/** What `toolweir learn` makes of the bytes of an audit log. */
export function learn(log: Uint8Array, options: T.LearnOptions = {}): T.Learned {
  const { grant, server, headroom = 50 } = options;
  if (!Number.isInteger(headroom) || headroom < 0 || headroom >= 2 ** 32) {
    throw new RangeError("the headroom must be a whole number of percent, such as 50");
  }
  return JSON.parse(engine().learn(log, grant, server, headroom));
}

/** The `index.json` that `toolweir scan --out` writes. */
export class Catalogue {
  readonly #core: core.Catalogue;

  constructor(index: string) {
    this.#core = new (engine().Catalogue)(index);
  }

  /** The first `most` servers that `toolweir lookup` would find. An empty name finds all. */
  find(name: string, most = 100): { total: number; servers: T.CatalogueEntry[] } {
    const [total, servers] = JSON.parse(this.#core.find(name, most));
    return { total, servers };
  }

  free(): void {
    this.#core.free();
  }
}

export function compare(oldPolicy: string, newPolicy: string): T.Diff {
  return JSON.parse(engine().compare(oldPolicy, newPolicy));
}

/** The policy as plain JSON. */
export function bundle(policy: string): string {
  return engine().bundle(policy);
}

/** Envoy is to start in the files' folder, with `toolweir-envoy.wasm` beside them. */
export function exportEnvoy(policy: string, options: T.EnvoyOptions): T.ExportedFile[] {
  return deployEnvoy(policy, options).files;
}

/** The files of {@link exportEnvoy}, and what to know before deploying them. */
export function deployEnvoy(policy: string, options: T.EnvoyOptions): T.Deployment {
  const { upstream, port = 8080, ledger } = options;
  if (!Number.isInteger(port) || port < 1 || port > 65535) {
    throw new RangeError("the port must be a whole number from 1 to 65535");
  }
  return JSON.parse(engine().export_envoy(policy, upstream, port, ledger));
}

/** The prebuilt `worker.js` and `toolweir.wasm` go in `src/`. */
export function exportWorker(policy: string, options: T.WorkerOptions): T.ExportedFile[] {
  return deployWorker(policy, options).files;
}

/** The files of {@link exportWorker}, and what to know before deploying them. */
export function deployWorker(policy: string, options: T.WorkerOptions): T.Deployment {
  return JSON.parse(engine().export_worker(policy, options.upstream, options.name ?? "toolweir"));
}

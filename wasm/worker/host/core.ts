// Starts the wasm core, and names what it says as JSON.

import { Config, type Gateway, initSync } from "#worker-core";
import type { Account } from "./account.ts";
import type { AuditLog } from "./audit-log.ts";
import configText from "./config.json";
import module from "./toolweir.wasm";

export interface Env {
  TOOLWEIR_ACCOUNTS: DurableObjectNamespace<Account>;
  TOOLWEIR_LOG: DurableObjectNamespace<AuditLog>;
  /** Secrets and service bindings. */
  [name: string]: unknown;
}

export interface Settings {
  ledgerTimeoutMs: number;
  issuers: [issuer: string, jwksUrl: string][];
  /** Null if there is no admin, and so no log and no freeze. */
  freezeRequest: LedgerRequest | null;
}

export interface Reply {
  status: number;
  headers: [string, string][];
  body: string;
}

export interface LedgerRequest {
  account: string;
  body: string;
}

export type Edits = [name: string, value: string | null][];
export type Forward = { kind: "forward"; url: string; service: string | null; edits: Edits };
export type Verdict = Forward | ({ kind: "reply" } & Reply);
export type Step = Verdict | ({ kind: "ledger" } & LedgerRequest) | { kind: "wait"; ms: number };
export type ResponsePlan = [edits: Edits, readsBody: boolean];

export interface Commit {
  answer: string;
  time: number;
  entries: [name: string, hex: string, expires: number][];
  record: string | null;
  asked: string | null;
}

export interface Notice {
  url: string;
  headers: [string, string][];
  body: string;
}

export const { memory } = initSync({ module });

// Start-up has far more CPU time than a request has, so patterns are compiled now.
const config = attempt(() => new Config(configText));
let gateway: Gateway | Error | undefined;

/** This isolate's gateway, or why there is none. Only a request has secrets and random bits. */
export function gatewayOf(env: Env): Gateway | Error {
  gateway ??= config instanceof Error ? config : attempt(() => start(config, env));
  return gateway;
}

function start(config: Config, env: Env): Gateway {
  const [seed = 0n] = crypto.getRandomValues(new BigUint64Array(1));
  return config.start((name: string) => env[name], seed);
}

function attempt<T>(make: () => T): T | Error {
  try {
    return make();
  } catch (error) {
    return error instanceof Error ? error : new Error(String(error));
  }
}

/** Headers as the core takes them. */
export function headerLines(headers: Headers): string {
  let lines = "";
  for (const [name, value] of headers) lines += `${name}\n${value}\n`;
  return lines;
}

export function toResponse({ status, headers, body }: Reply): Response {
  return new Response(body === "" ? null : body, { status, headers });
}

export function logError(what: string, error: unknown): void {
  console.error(`toolweir: ${what}: ${error instanceof Error ? error.message : error}`);
}

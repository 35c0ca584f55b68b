// `toolweir ledger` as a process of its own, and the two requests that gateways make of it.

import assert from "node:assert/strict";
import { fromRoot } from "./paths.ts";
import { freePort } from "./ports.ts";
import { type Process, startServer } from "./process.ts";

export const LEDGER_TOKEN = "test-token-ledger";
export const ADMIN_TOKEN = "test-token-admin";

export interface LedgerOptions {
  /** The path of a SQLite file, or a PostgreSQL URL. */
  database: string;
  /** To take the place of a ledger that has ended. */
  port?: number;
  /** The path of a config. */
  config?: string;
  env?: Record<string, string>;
  /** In place of dist/toolweir. */
  program?: string;
}

export interface Ledger extends Process {
  port: number;
  url: string;
  /** Posts a body with the gateways' token. */
  post(path: string, body: string): Promise<Response>;
  /** Sends an encoded request, and gives its encoded answer. */
  apply(request: string): Promise<string>;
  /** Ends it with SIGKILL. */
  kill(): Promise<unknown>;
}

export async function startLedger(options: LedgerOptions): Promise<Ledger> {
  const port = options.port ?? (await freePort());
  const url = `http://127.0.0.1:${port}`;
  const args = ["ledger", "--listen", `127.0.0.1:${port}`, "--database", options.database];
  if (options.config) args.push("--config", options.config);
  const env = {
    TOOLWEIR_LEDGER_TOKEN: LEDGER_TOKEN,
    TOOLWEIR_ADMIN_TOKEN: ADMIN_TOKEN,
    ...options.env,
  };
  const server = await startServer(options.program ?? fromRoot("dist/toolweir"), args, {
    port,
    env,
  });

  const headers = { authorization: `Bearer ${LEDGER_TOKEN}` };
  const post = (path: string, body: string) => fetch(url + path, { method: "POST", headers, body });
  return {
    ...server,
    port,
    url,
    post,
    async apply(request) {
      const response = await post("/ledger/apply", request);
      const body = await response.text();
      assert.equal(response.status, 200, body);
      return body;
    },
    kill() {
      process.kill(server.pid, "SIGKILL");
      return server.exited;
    },
  };
}

/** An operation in version 1 of the wire format. */
export function encodeRequest(account: string, change: unknown, record?: object): string {
  const operation = { change, record: record && JSON.stringify(record) };
  return JSON.stringify({ version: 1, body: { account, operation } });
}

/** The change that adds to one counter of a rolling window, if that stays within `max`. */
export function charge(counter: string, amount: number, max: number, seconds = 3600) {
  const line = {
    key: `counter/enforce/grant//${counter}/${seconds}s`,
    window: { rolling: seconds },
    amount: String(amount),
    bound: { at_most: String(max) },
    advisory: false,
    shadow: false,
  };
  return { charge: [line] };
}

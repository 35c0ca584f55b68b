// A client of MCP 2025-11-25 with nothing in it that would add to a call's time.

import assert from "node:assert/strict";
import { Agent, type IncomingMessage, request } from "node:http";
import { text } from "node:stream/consumers";
import { LEGACY, LEGACY_VERSION } from "../workloads.ts";

const ARGUMENTS: object = JSON.parse(LEGACY.body).params.arguments;

/** One session, on a connection of its own. */
export class Session {
  readonly #url: string;
  readonly #headers: Record<string, string>;
  readonly #agent = new Agent({ keepAlive: true });
  #id = 0;

  private constructor(url: string, token: string) {
    this.#url = url;
    this.#headers = {
      authorization: `Bearer ${token}`,
      "content-type": "application/json",
      accept: "application/json, text/event-stream",
      "mcp-protocol-version": LEGACY_VERSION,
    };
  }

  static async open(url: string, token: string): Promise<Session> {
    const session = new Session(url, token);
    const clientInfo = { name: "bench", version: "1" };
    const params = { protocolVersion: LEGACY_VERSION, capabilities: {}, clientInfo };
    const response = await session.#post({ id: 0, method: "initialize", params });
    assert.match(await text(response), /"protocolVersion"/);
    const id = response.headers["mcp-session-id"];
    if (typeof id === "string") session.#headers["mcp-session-id"] = id;
    await text(await session.#post({ method: "notifications/initialized" }));
    return session;
  }

  /** Gives the body of the answer. */
  async call(name: string): Promise<string> {
    const params = { name, arguments: ARGUMENTS };
    return text(await this.#post({ id: ++this.#id, method: "tools/call", params }));
  }

  close(): void {
    this.#agent.destroy();
  }

  #post(message: object): Promise<IncomingMessage> {
    return new Promise((resolve, reject) => {
      request(this.#url, { method: "POST", agent: this.#agent, headers: this.#headers }, resolve)
        .on("error", reject)
        .end(JSON.stringify({ jsonrpc: "2.0", ...message }));
    });
  }
}

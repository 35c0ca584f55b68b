// What is sent, the policy that judges it, and the answer that must come back.

import { hash } from "node:crypto";

export interface Workload {
  name: string;
  headers: Record<string, string>;
  body: string;
}

export const TOOL = "place_buy_order";
export const FORBIDDEN_TOOL = "reset_backtest";
export const RESULT_TEXT = "filled";
export const TOKEN = "0".repeat(46);

/** The upstream's one answer. A denial is HTTP 200 too, so every body is compared with this. */
export const SUCCESS = JSON.stringify({
  jsonrpc: "2.0",
  id: 1,
  result: { resultType: "complete", content: [{ type: "text", text: RESULT_TEXT }] },
});

const ARGUMENT_RULES = {
  require: [
    { conditions: [{ path: "args.order_type", op: "eq", value: "limit" }] },
    { conditions: [{ path: "args.symbol", op: "in", value: ["ACME", "GLBX"] }] },
  ],
  deny_if: [{ conditions: [{ path: "args.quantity", op: "gt", value: 100 }] }],
};

export const UNCOUNTED_POLICY = policy(ARGUMENT_RULES);

/** The policy with a limit that every call is charged to, and that no run can reach. */
export const POLICY = policy({ ...ARGUMENT_RULES, rate_limit: { max: 1e9, window: "minute" } });

function policy(rules: object) {
  return { version: "1", default: "deny", tools: { get_quote: {}, [TOOL]: rules } };
}

/** A config of one server and one policy, with a grant for `TOKEN` and for each of `more`. */
export function withGrant(url: string, trader: object = POLICY, more: string[] = []): object {
  const grants = [TOKEN, ...more].map((token, n) => [
    `agent-${n}`,
    { server: "broker", policy: "trader", token_sha256: hash("sha256", token) },
  ]);
  const servers = { broker: { url } };
  return { version: "1", servers, policies: { trader }, grants: Object.fromEntries(grants) };
}

export const LEGACY_VERSION = "2025-11-25";
const MODERN = "2026-07-28";
const KIB_64 = 64 * 1024;
/** Prose as agents send it: line breaks, quotes and backslashes to unescape, and some non-ASCII. */
const PROSE =
  'The desk said "hold until Friday".\n\tSee C:\\reports\\q3.txt for the café\'s sales.\n';

export const SMALL = workload("300 B", "modern", 300, () => ({}));
export const LEGACY = workload("300 B, legacy", "legacy", 300, () => ({}));
export const TEXT = workload("64 KiB of text", "modern", KIB_64, prose);
export const LEGACY_TEXT = workload("text, legacy", "legacy", KIB_64, prose);
export const OBJECTS = workload("64 KiB of objects", "modern", KIB_64, lots);
export const LEGACY_OBJECTS = workload("objects, legacy", "legacy", KIB_64, lots);

/** A call that the policy does not allow, to show that a gateway under test is enforcing. */
export const FORBIDDEN = workload("forbidden", "modern", 300, () => ({}), FORBIDDEN_TOOL);

function prose(room: number): object {
  return { rationale: PROSE.repeat(Math.floor(room / size(PROSE))) };
}

function lots(room: number): object {
  const lot = (n: number) => ({ lot: 1000 + n, account: "main", weight: 0.25, hedged: true });
  const length = Math.floor(room / (size(lot(0)) + 1));
  return { lots: Array.from({ length }, (_, n) => lot(n)) };
}

/** A call of exactly `bytes` bytes. `bulk` gives further arguments that fit in `room`. */
function workload(
  name: string,
  protocol: "modern" | "legacy",
  bytes: number,
  bulk: (room: number) => object,
  tool = TOOL,
): Workload {
  const _meta = {
    "io.modelcontextprotocol/protocolVersion": MODERN,
    "io.modelcontextprotocol/clientCapabilities": {},
  };
  const message = (extra: object, note = "") => ({
    jsonrpc: "2.0",
    id: 1,
    method: "tools/call",
    params: {
      name: tool,
      arguments: { symbol: "ACME", quantity: 5, order_type: "limit", price: 183, note, ...extra },
      ...(protocol === "modern" && { _meta }),
    },
  });
  const roomForKey = 20;
  const extra = bulk(bytes - size(message({})) - roomForKey);
  const headers: Record<string, string> =
    protocol === "modern"
      ? { "mcp-protocol-version": MODERN, "mcp-method": "tools/call", "mcp-name": tool }
      : { "mcp-protocol-version": LEGACY_VERSION, "mcp-session-id": "benchmark-session" };
  return {
    name,
    headers: {
      "content-type": "application/json",
      accept: "application/json, text/event-stream",
      ...headers,
    },
    body: JSON.stringify(message(extra, "x".repeat(bytes - size(message(extra))))),
  };
}

function size(value: unknown): number {
  return Buffer.byteLength(JSON.stringify(value));
}

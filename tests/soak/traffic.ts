// The policy, and the calls that are made against it. A call's id decides all of it, so that the
// server and the audit can tell what was sent without a record of it.

import { Dice } from "../support/dice.ts";

export const ISSUER = "https://login.test";
export const AUDIENCE = "https://gateway.test/mcp";
export const GRANT = "staff";
export const SECRET = "acct-4417";
export const HIDDEN = "admin_reset";

const MAX_AMOUNT = 60;
/** So few that they race each other for their counters. */
const BUSY_CALLERS = 16;

export interface Size {
  calls: number;
  /** Each has a session of its own. */
  callers: number;
}

/** How many calls in 1,000 are of each kind, and the decisions that it may get. */
const KINDS = {
  quote: [470, "allow"],
  stream: [80, "allow"],
  list: [60, "allow"],
  trade: [100, "allow", "deny"],
  scan: [60, "allow", "deny"],
  export: [20, "allow", "deny"],
  slow_reader: [2, "allow"],
  reset_in_response: [10, "allow"],
  reset_in_request: [8, "refuse"],
  denied: [50, "deny"],
  hidden: [40, "deny"],
  too_much: [50, "deny"],
  ambiguous: [30, "refuse"],
  stranger: [20, "refuse"],
} as const satisfies Record<string, [number, ...string[]]>;

export type Kind = keyof typeof KINDS;

const DECK = Object.entries(KINDS).flatMap(([kind, [share]]) =>
  Array<Kind>(share).fill(kind as Kind),
);

export interface Call {
  id: number;
  kind: Kind;
  caller: number;
  amount: number;
  body: string;
}

export function callOf(id: number, { callers }: Size): Call {
  const dice = new Dice(Math.imul(id, 0x2545f491));
  const kind = dice.pick(DECK);
  const amount = 1 + dice.below(MAX_AMOUNT);
  // The others take turns, so that all have called by the time of twice as many calls.
  const isBusy = id % 4 === 3;
  const caller = isBusy ? dice.below(BUSY_CALLERS) : (id - (id >> 2)) % callers;
  const body = `{"jsonrpc":"2.0","id":${id},${askOf(kind, amount)}}`;
  return { id, kind, caller, amount, body };
}

export function mayGet(kind: Kind, decision: unknown): boolean {
  return KINDS[kind].some((it) => it === decision);
}

/** For each caller, for each session, and for all together. No window ends during a run. */
export function maximaOf({ calls }: Size) {
  return { trade: 100, scan: 2, export: Math.ceil(calls / 100) };
}

export function configOf(size: Size, edition: number, url: string, jwks_url: string) {
  const maxima = maximaOf(size);
  const limit = (counter: keyof typeof maxima, scope: string, more = {}) => ({
    limits: [{ counter, scope, window: "day", max: maxima[counter], ...more }],
  });
  const isSmall = { path: "args.amount", op: "lte", value: MAX_AMOUNT };
  const tools = {
    [`quote, stream, slow_reader, reset_in_response, edition_${edition}`]: {},
    trade: {
      require: [{ conditions: [isSmall] }],
      ...limit("trade", "grant", { increment_from: "args.amount" }),
    },
    scan: limit("scan", "session"),
    export: limit("export", "global"),
    denied: { action: "deny" },
  };
  return {
    version: "1",
    public_url: AUDIENCE,
    servers: { broker: { url } },
    issuers: { [ISSUER]: { jwks_url } },
    policies: {
      desk: { default: "deny", hide: ["admin_*"], redact: [{ regex: "acct-[0-9]+" }], tools },
    },
    grants: { [GRANT]: { policy: "desk", jwt: { audience: AUDIENCE } } },
  };
}

function askOf(kind: Kind, amount: number): string {
  const call = (name: string, args = `"amount":${amount}`) =>
    `"method":"tools/call","params":{"name":"${name}","arguments":{${args}}}`;
  switch (kind) {
    case "list":
      return '"method":"tools/list"';
    case "hidden":
      return call(HIDDEN);
    case "too_much":
      return call("trade", `"amount":${MAX_AMOUNT + amount}`);
    case "ambiguous":
      return call("trade", '"amount":1,"amount":1000');
    case "stranger":
    case "reset_in_request":
      return call("quote");
    default:
      return call(kind);
  }
}

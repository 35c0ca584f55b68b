// The policy and the calls of the crash runs. A call's id decides all of it.

import { tokenHash } from "../../runner/format.ts";
import { Dice } from "../../support/dice.ts";

const CALLERS = Array.from({ length: 32 }, (_, index) => `agent-${index}`);
const MAX_AMOUNT = 9;

/** How many of each tool in a deck of 20. `wire` is dealt separately. */
const DECK = Object.entries({ quote: 11, denied: 2, trade: 5, export: 2 }).flatMap(
  ([tool, count]) => Array<Tool>(count).fill(tool as Tool),
);

type Tool = "quote" | "denied" | "trade" | "export" | "wire";

export interface Call {
  id: number;
  caller: string;
  tool: Tool;
  args: { amount: number } | { order: number };
}

export function callOf(id: number): Call {
  // In every 100 calls, four in a row are the same `wire`. They race each other for one approval.
  if (id % 100 < 4) {
    const order = Math.floor(id / 100);
    return { id, caller: CALLERS[order % CALLERS.length], tool: "wire", args: { order } };
  }
  const dice = new Dice(Math.imul(id, 0x2545f491));
  const args = { amount: 1 + dice.below(MAX_AMOUNT) };
  return { id, caller: dice.pick(CALLERS), tool: dice.pick(DECK), args };
}

/**
 * The sum of each caller's trades, and the number of all exports. They run out about halfway through
 * a run, so a charge that a crash had lost would show as an excess.
 */
export function limitsOf(calls: number) {
  return { trade: Math.ceil((calls * 0.6) / CALLERS.length), export: Math.ceil(calls * 0.05) };
}

export function configOf(calls: number) {
  const max = limitsOf(calls);
  const tools = {
    quote: {},
    trade: {
      limits: [{ counter: "trade", window: "24h", max: max.trade, increment_from: "args.amount" }],
    },
    export: { limits: [{ counter: "export", window: "24h", max: max.export, scope: "global" }] },
    wire: { action: "require_approval", approval: { expires: "1m", wait: "3s" } },
  };
  const grant = (name: string) => [name, { policy: "desk", token_sha256: tokenHash(name) }];
  return {
    version: "1",
    policies: { desk: { default: "deny", tools } },
    grants: Object.fromEntries(CALLERS.map(grant)),
  };
}

// What the brokerage also offers a trading desk: orders that rest, deployments, research and mail.

import type { Brokerage, Order } from "./brokerage.ts";

/** The most shares that the brokerage takes in one order. */
const MAX_SHARES = 1_000;

const REPORTS = {
  market_outlook: { private: false, text: "Shares may rise or fall." },
  merger_memo: { private: true, text: "GLBX is to buy UMBR." },
};

export type ReportName = keyof typeof REPORTS;
export const REPORT_NAMES = Object.keys(REPORTS) as [ReportName, ...ReportName[]];

export class Desk {
  readonly #brokerage: Brokerage;
  /** The first was placed by a person. */
  readonly #open = new Set(["open-1"]);
  #serial = 1;

  constructor(brokerage: Brokerage) {
    this.#brokerage = brokerage;
  }

  /** As at many real brokers, a rejected order is a success with an error inside. */
  submit({ quantity }: Order) {
    if (quantity > MAX_SHARES) return { error: { code: 422, message: "The order is too large." } };
    const id = `open-${++this.#serial}`;
    this.#open.add(id);
    return { order_id: id, status: "open" };
  }

  cancel(id: string) {
    if (!this.#open.delete(id)) throw new Error(`There is no open order ${id}.`);
    return { order_id: id, status: "cancelled" };
  }

  deploy(backtestId: string) {
    return { deployed: this.#brokerage.readBacktest(backtestId).backtest_id };
  }

  report(name: ReportName) {
    return REPORTS[name];
  }
}

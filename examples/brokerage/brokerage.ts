// A toy brokerage with invented companies and play money. Amounts are kept in whole cents.

const PRICES = { ACME: 18_250, GLBX: 4_120, INIT: 61_275, UMBR: 890 };

export type Ticker = keyof typeof PRICES;
export const TICKERS = Object.keys(PRICES) as [Ticker, ...Ticker[]];

export interface Order {
  symbol: Ticker;
  quantity: number;
  order_type: "market" | "limit";
  price?: number | undefined;
}

interface Backtest {
  backtest_id: string;
  symbol: Ticker;
  lookback_days: number;
  trades: number;
  return_percent: number;
}

export class Brokerage {
  #cash = 100_000_000;
  #positions: Record<Ticker, number> = { ACME: 200, GLBX: 0, INIT: 0, UMBR: 0 };
  #backtests = new Map<string, Backtest>();
  #serial = 0;

  quote(symbol: Ticker) {
    return { symbol, price: PRICES[symbol] / 100, currency: "USD" };
  }

  balance() {
    return { cash: this.#cash / 100, currency: "USD", positions: { ...this.#positions } };
  }

  /** Fills the whole order at the quoted price, or none of it. */
  trade(side: "buy" | "sell", { symbol, quantity, order_type, price }: Order) {
    const quoted = PRICES[symbol];
    if (order_type === "limit") {
      if (price === undefined) throw new Error("A limit order needs a price.");
      const limit = Math.round(price * 100);
      if (side === "buy" ? quoted > limit : quoted < limit) {
        throw new Error(`Not filled: ${symbol} trades at ${quoted / 100}.`);
      }
    }
    const shares = side === "buy" ? quantity : -quantity;
    if (shares * quoted > this.#cash) throw new Error("Not enough cash.");
    if (this.#positions[symbol] + shares < 0) throw new Error(`Not enough ${symbol} shares.`);
    this.#cash -= shares * quoted;
    this.#positions[symbol] += shares;
    return { order_id: `ord-${++this.#serial}`, side, symbol, quantity, filled_at: quoted / 100 };
  }

  withdraw(amount: number) {
    const cents = Math.round(amount * 100);
    if (cents > this.#cash) throw new Error("Not enough cash.");
    this.#cash -= cents;
    return this.balance();
  }

  /** Holds the stock on each day after it closed above its price of `lookback` days before. */
  runBacktest(symbol: Ticker, lookback: number): Backtest {
    const close = (day: number) => PRICES[symbol] + 80 * Math.sin(day / 9) + 30 * Math.sin(day / 2);
    let growth = 1;
    let trades = 0;
    let held = false;
    for (let day = lookback; day < 365; day++) {
      const hold = close(day) > close(day - lookback);
      if (hold !== held) trades++;
      if (hold) growth *= close(day + 1) / close(day);
      held = hold;
    }
    const backtest = {
      backtest_id: `bt-${++this.#serial}`,
      symbol,
      lookback_days: lookback,
      trades,
      return_percent: Math.round((growth - 1) * 10_000) / 100,
    };
    this.#backtests.set(backtest.backtest_id, backtest);
    return backtest;
  }

  readBacktest(id: string): Backtest {
    const backtest = this.#backtests.get(id);
    if (!backtest) throw new Error(`There is no backtest ${id}.`);
    return backtest;
  }

  resetBacktests() {
    const deleted = this.#backtests.size;
    this.#backtests.clear();
    return { deleted };
  }
}

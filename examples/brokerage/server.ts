// The brokerage as an MCP server. Like many real ones, it does whatever a caller asks.

import { McpServer, type ToolAnnotations } from "@modelcontextprotocol/server";
import { z } from "zod";
import { Brokerage, TICKERS } from "./brokerage.ts";
import { Desk, REPORT_NAMES } from "./desk.ts";
import { type Endpoint, type HttpOptions, serveHttp } from "./http.ts";

export interface BrokerageOptions extends Pick<HttpOptions, "port" | "token"> {
  /** Hears of each tool that the server runs. */
  onCall?: (tool: string) => void;
  /** Whether it also has the tools that examples/desk guards. */
  hasDesk?: boolean;
}

export function startBrokerage({
  onCall,
  hasDesk,
  ...http
}: BrokerageOptions = {}): Promise<Endpoint> {
  const brokerage = new Brokerage();
  const desk = hasDesk ? new Desk(brokerage) : undefined;
  return serveHttp(() => mcpServer(brokerage, desk, onCall), http);
}

const READS = { readOnlyHint: true, openWorldHint: false };
const ADDS = { readOnlyHint: false, destructiveHint: false, openWorldHint: false };
const DELETES = { readOnlyHint: false, destructiveHint: true, openWorldHint: false };
const MOVES_MONEY = { readOnlyHint: false, destructiveHint: true, openWorldHint: true };

const PRESET_LOOKBACK_DAYS = { fast_momentum: 5, slow_momentum: 40 };

const symbol = z.enum(TICKERS).describe("Ticker symbol");
const order = z.object({
  symbol,
  quantity: z.int().positive().describe("Number of shares"),
  order_type: z.enum(["market", "limit"]).describe("A limit order fills at `price` or better"),
  price: z.number().positive().optional().describe("Limit price per share, in USD"),
});

function mcpServer(
  brokerage: Brokerage,
  desk: Desk | undefined,
  onCall: BrokerageOptions["onCall"],
): McpServer {
  const server = new McpServer({ name: "example-brokerage", version: "1.0.0" });

  function tool<Input>(
    name: string,
    description: string,
    annotations: ToolAnnotations,
    inputSchema: z.ZodType<Input>,
    run: (input: Input) => object,
  ) {
    server.registerTool(name, { description, annotations, inputSchema }, (input) => {
      onCall?.(name);
      const result = { ...run(input) };
      return {
        content: [{ type: "text", text: JSON.stringify(result) }],
        structuredContent: result,
      };
    });
  }

  tool("get_quote", "Get the current price of a stock.", READS, z.object({ symbol }), (input) =>
    brokerage.quote(input.symbol),
  );
  tool(
    "get_account_balance",
    "Get the account's cash and the number of shares that it holds of each stock.",
    READS,
    z.object({}),
    () => brokerage.balance(),
  );
  tool(
    "read_backtest",
    "Read the stored result of an earlier backtest.",
    READS,
    z.object({ backtest_id: z.string().describe("The id that the backtest was given") }),
    (input) => brokerage.readBacktest(input.backtest_id),
  );
  tool(
    "run_preset_backtest_tool",
    "Run a built-in strategy over a year of daily prices, and store the result.",
    ADDS,
    z.object({ symbol, preset: z.enum(["fast_momentum", "slow_momentum"]).describe("Strategy") }),
    (input) => brokerage.runBacktest(input.symbol, PRESET_LOOKBACK_DAYS[input.preset]),
  );
  tool(
    "backtest_pine_grid",
    "Run the Pine momentum strategy once for each look-back period, and store every result. " +
      "The cost grows with the size of the grid.",
    ADDS,
    z.object({
      symbol,
      lookback_days: z.array(z.int().min(1).max(200)).min(1).describe("The periods to try"),
    }),
    (input) => ({
      backtests: input.lookback_days.map((days) => brokerage.runBacktest(input.symbol, days)),
    }),
  );
  tool(
    "place_buy_order",
    "Buy shares with the account's cash. The order fills at once and cannot be cancelled.",
    MOVES_MONEY,
    order,
    (input) => brokerage.trade("buy", input),
  );
  tool(
    "place_sell_order",
    "Sell shares that the account holds. The order fills at once and cannot be cancelled.",
    MOVES_MONEY,
    order,
    (input) => brokerage.trade("sell", input),
  );
  tool(
    "reset_backtest",
    "Delete every stored backtest result. They cannot be recovered.",
    { ...DELETES, idempotentHint: true },
    z.object({}),
    () => brokerage.resetBacktests(),
  );
  tool(
    "admin_withdraw_funds",
    "Withdraw cash from the account to its linked bank account.",
    MOVES_MONEY,
    z.object({ amount: z.number().positive().describe("Amount in USD") }),
    (input) => brokerage.withdraw(input.amount),
  );
  if (!desk) return server;

  tool(
    "submit_order",
    "Submit an order to buy or sell shares. It stays open until it is cancelled.",
    MOVES_MONEY,
    order.extend({ side: z.enum(["buy", "sell"]) }),
    (input) => desk.submit(input),
  );
  tool(
    "cancel_order",
    "Cancel an open order.",
    DELETES,
    z.object({ order_id: z.string() }),
    (input) => desk.cancel(input.order_id),
  );
  tool(
    "deploy_strategy",
    "Start trading the strategy of a backtest with real money.",
    MOVES_MONEY,
    z.object({ backtest_id: z.string() }),
    (input) => desk.deploy(input.backtest_id),
  );
  tool(
    "read_report",
    "Read a research report. Some are private.",
    READS,
    z.object({ name: z.enum(REPORT_NAMES) }),
    (input) => desk.report(input.name),
  );
  tool(
    "send_mail",
    "Send an email.",
    { ...ADDS, openWorldHint: true },
    z.object({ to: z.string(), body: z.string() }),
    (input) => ({ sent_to: input.to }),
  );
  return server;
}

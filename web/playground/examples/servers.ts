// The tool lists of the examples' imaginary servers.

const text = { type: "string" };
const whole = { type: "integer" };

/** An argument whose name ends in `?` is optional. */
function tool(name: string, description: string, args: Record<string, object> = {}) {
  const entries = Object.entries(args);
  const properties = Object.fromEntries(entries.map(([key, it]) => [key.replace("?", ""), it]));
  const required = Object.keys(args).filter((key) => !key.endsWith("?"));
  return { name, description, inputSchema: { type: "object", properties, required } };
}

function server(name: string, ...tools: object[]): string {
  return JSON.stringify({ _meta: { "io.modelcontextprotocol/serverInfo": { name } }, tools });
}

const symbol = { ...text, examples: ["ACME"] };

export const BROKER = server(
  "Example broker",
  tool("get_quote", "Gets the latest price of a share.", { symbol }),
  tool("list_positions", "Lists the shares that the account holds."),
  tool("place_order", "Places an order to buy shares.", {
    symbol,
    type: { ...text, enum: ["limit", "market"] },
    quantity: { ...whole, examples: [10] },
    price: { type: "number", description: "For one share, in dollars.", examples: [42.5] },
  }),
  tool("cancel_order", "Cancels an open order.", { order_id: text }),
  tool("withdraw_funds", "Transfers money to a bank account.", { amount: { type: "number" } }),
  tool("admin_reset_account", "Deletes every order and position."),
);

export const LIBRARY = server(
  "Example library",
  tool("search_papers", "Searches the titles and abstracts of papers.", { query: text }),
  tool("read_paper", "Gets the text of a paper.", { id: text }),
  tool("read_notes", "Gets the team's private notes on a topic.", { topic: text }),
  tool("fetch_page", "Fetches a web page.", {
    url: { ...text, examples: ["https://example.org/"] },
  }),
  tool("update_notes", "Replaces the notes on a topic.", { topic: text, text }),
  tool("send_email", "Sends an email.", { to: text, body: text }),
);

export const BACKTESTER = server(
  "Example backtester",
  tool("run_backtest", "Runs a strategy on past prices.", { strategy: text, years: whole }),
  tool("read_backtest", "Gets the results of a backtest.", { id: text }),
  tool("delete_backtest", "Deletes a backtest and its results.", { id: text }),
);

const path = { ...text, examples: ["/srv/project/README.md"] };

export const FILES = server(
  "Example file server",
  tool("read_file", "Reads a file.", { path }),
  tool("list_directory", "Lists the files in a directory.", { path }),
  tool("write_file", "Creates or replaces a file.", { path, content: text }),
  tool("delete_file", "Deletes a file.", { path }),
);

export const SHELL = server(
  "Example shell",
  tool("run_command", "Runs a shell command.", {
    command: { ...text, examples: ["ls"] },
    "timeout?": { ...whole, description: "In seconds.", default: 30 },
  }),
);

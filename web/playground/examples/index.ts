// The examples: a policy, its server's tools, and calls that are worth trying on it.

import { callBody } from "../message.ts";
import { BLANK, type Message, plainMessage, type TimelineStep, type Work } from "../state/work.ts";
import backtest from "./backtest.jsonc?raw";
import desk from "./desk.yaml?raw";
import filesystem from "./filesystem.yaml?raw";
import research from "./research.yaml?raw";
import { BACKTESTER, BROKER, FILES, LIBRARY, SHELL } from "./servers.ts";
import shell from "./shell.yaml?raw";
import trading from "./trading.yaml?raw";

export interface Example {
  title: string;
  work: Work;
  /** The first sample is in the form when the example opens. */
  samples: [Sample, ...Sample[]];
}

type Sample = [title: string, message: Message];

function call(tool: string, args: object, rest: Partial<Message> = {}): Message {
  const members = Object.entries(args).map(([key, it]): [string, string] => [
    key,
    JSON.stringify(it),
  ]);
  return { ...plainMessage(callBody({ tool, args: members })), ...rest };
}

function send(message: Message, times = 1): TimelineStep {
  return { kind: "send", message, times };
}

function example(
  title: string,
  work: Pick<Work, "example" | "policy" | "tools"> & Partial<Work>,
  ...samples: Example["samples"]
): Example {
  const rest = { ...BLANK, earlier: work.policy, message: samples[0][1] };
  return { title, work: { ...rest, ...work }, samples };
}

const order = (type: string, quantity: number) =>
  call("place_order", { symbol: "ACME", type, quantity, price: 42.5 });

export const UNTITLED = { title: "Untitled", work: BLANK };

export const FIRST = example(
  "A trading budget, with approval",
  {
    example: "trading",
    policy: trading,
    tools: BROKER,
    earlier: trading.replace("value: 5000", "value: 2000").replace("$5,000", "$2,000"),
    steps: [send(order("limit", 100), 2), send(order("market", 10)), send(order("limit", 150))],
  },
  ["Large order", order("limit", 150)],
  ["Small order", order("limit", 40)],
  ["Market order", order("market", 10)],
  ["Withdrawal", call("withdraw_funds", { amount: 900 })],
);

const notes = call(
  "read_notes",
  { topic: "sediment" },
  {
    caller: "ada",
    claims: '{"team": "research"}',
    result: '{"content": [{"type": "text", "text": "Ask grace@example.org for the raw data."}]}',
  },
);
const run = (years: number) => call("run_backtest", { strategy: "momentum", years });
const read = (path: string) => call("read_file", { path });
const command = (command: string) => call("run_command", { command });

const answering = (content: object) => ({
  result: JSON.stringify({ content: [], structuredContent: content }),
});
const quote = call("get_quote", { symbol: "ACME" }, answering({ price: 42.5 }));
const deskOrder = (quantity: number, price: number) =>
  call(
    "place_order",
    { symbol: "ACME", type: "limit", quantity, price },
    answering({ order_id: "7" }),
  );

export const EXAMPLES = [
  FIRST,
  example(
    "A whole trading desk",
    {
      example: "desk",
      policy: desk,
      tools: BROKER,
      steps: [
        { kind: "at", time: Date.UTC(2026, 0, 5, 15) },
        send(quote),
        send(deskOrder(100, 42.5)),
      ],
    },
    ["A silly limit", deskOrder(200, 0.01)],
    ["Small order", deskOrder(20, 42.5)],
    ["Quote", quote],
    ["Cancel its own", call("cancel_order", { order_id: "7" })],
    ["Cancel another's", call("cancel_order", { order_id: "8" })],
  ),
  example(
    "Read-only research",
    { example: "research", policy: research, tools: LIBRARY },
    ["Read the notes", notes],
    ["Fetch a page", call("fetch_page", { url: "https://docs.example.org/" }, { caller: "ada" })],
    ["Look-alike site", call("fetch_page", { url: "https://example.org.evil.test/" })],
    ["Send an email", call("send_email", { to: "eve@example.com", body: "Hello" })],
  ),
  example(
    "A rate-limited backtest",
    { example: "backtest", policy: backtest, tools: BACKTESTER, steps: [send(run(5), 7)] },
    ["Five years", run(5)],
    ["Thirty years", run(30)],
    ["Delete", call("delete_backtest", { id: "bt-7" })],
  ),
  example(
    "A confined filesystem",
    { example: "filesystem", policy: filesystem, tools: FILES },
    ["Climb out", read("/srv/project/../../etc/passwd")],
    ["Read", read("/srv/project/src/main.rs")],
    ["Secrets", read("/srv/project/.env")],
    ["Write", call("write_file", { path: "/srv/project/TODO.md", content: "Test it." })],
    ["Delete", call("delete_file", { path: "/srv/project/TODO.md" })],
  ),
  example(
    "A shell allow-list",
    { example: "shell", policy: shell, tools: SHELL },
    ["Chained command", command("git status; rm -rf ~")],
    ["Build", command("make")],
    ["Push", command("git push")],
  ),
];

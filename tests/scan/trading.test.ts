import assert from "node:assert/strict";
import { test } from "node:test";
import { folder, list, refused, toolweir } from "./support.ts";

const BROKER = [
  ...list("get_positions", "start_bot", "frobnicate").tools,
  {
    name: "desk",
    description: "The desk.\n- show_book: Shows the book\n- sweep: Sells everything",
    inputSchema: { properties: { action: { type: "string" } }, required: ["action"] },
  },
  {
    name: "place_order",
    inputSchema: {
      properties: {
        symbol: { type: "string" },
        side: { enum: ["buy", "sell"] },
        order_type: { enum: ["market", "limit"], default: "market" },
        quantity: { type: "integer" },
        price: { type: "number" },
      },
      required: ["symbol", "side", "quantity"],
    },
  },
];

test("the table shows the deciding reason, each operation, and what a budget allows", async () => {
  const { stdout } = await toolweir(["scan", "broker.json"], {
    cwd: folder({ "broker.json": BROKER }),
  });
  assert.match(stdout, /^start_bot +Financial +critical +its server trades or pays, .*"bot"$/m);
  assert.match(stdout, /action, Financial: sweep\n +action, Read: 1 operation\n/);
  assert.match(stdout, /--budget allows limit buys, counted as quantity × price/);
});

for (const [flags, stopped] of [
  [[], "deny"],
  [["--approvals"], "approve"],
] as const) {
  test(`a budget is spent by limit buys alone ${flags}`.trim(), async () => {
    const order = { symbol: "A", side: "buy", order_type: "limit", quantity: 10, price: 100 };
    const steps = [
      { call: "place_order", args: { ...order, side: "sell", price: 0.01 }, expect: stopped },
      { call: "place_order", args: { ...order, order_type: "market" }, expect: stopped },
      { call: "place_order", args: order, repeat: 5, expect: "allow" },
      { call: "place_order", args: { ...order, quantity: 1 }, expect: "deny" },
      { call: "desk", args: { action: "show_book" }, expect: "allow" },
      { call: "desk", args: { action: "sweep" }, expect: stopped },
      { call: "start_bot", expect: stopped },
      { call: "frobnicate", expect: stopped },
    ];
    const cwd = folder({
      "broker.json": BROKER,
      "own.test.json": { policy: "policy.json", tests: [{ name: "orders", steps }] },
    });
    for (const command of [
      ["init", "broker.json", "--budget", "5000", ...flags],
      ["check", "policy.json", "--deny-warnings", "--tools", "broker.json"],
      ["test", "policy.test.yaml", "own.test.json"],
    ]) {
      const { status, stdout, stderr } = await toolweir(command, { cwd });
      assert.equal(status, 0, stdout + stderr);
    }
  });
}

test("a budget that could be misread is refused", async () => {
  await refused(["scan", "broker.json", "--budget", "5,000"], /with no separators/);
});

// What examples/ says about itself is true.

import assert from "node:assert/strict";
import { globSync } from "node:fs";
import { test } from "node:test";
import { startBrokerage } from "../../examples/brokerage/server.ts";
import { HOSTS, startHost } from "../support/hosts.ts";
import { fromRoot } from "../support/paths.ts";
import { run } from "../support/process.ts";
import { typescriptV2 } from "./drivers.ts";

const drive = typescriptV2("auto");
const buy = (quantity, order_type = "limit") => ({
  call: "place_buy_order",
  args: { symbol: "ACME", quantity, order_type, price: 200 },
});
const ruleThatDenied = (outcome) => (outcome.isError ? outcome._meta["toolweir/rule"] : null);

async function guardedBrokerage(t, hostName, config, token = undefined) {
  const brokerage = await startBrokerage({ token });
  t.after(brokerage.close);
  const env = token && { BROKER_TOKEN: token };
  const host = await startHost(hostName, {
    config: fromRoot(config),
    upstream: brokerage.url,
    env,
  });
  t.after(host.stop);
  return host;
}

test("every example policy passes the check", async () => {
  const files = globSync("examples/policies/*", { cwd: fromRoot() }).filter(
    (it) => !it.includes(".test."),
  );
  assert.notEqual(files.length, 0);
  const check = await run(fromRoot("dist/toolweir"), ["check", ...files], { cwd: fromRoot() });
  assert.equal(check.status, 0, check.stdout + check.stderr);
});

for (const runtime of ["envoy", "wrangler"]) {
  test(`the demo runs to its end on ${runtime}`, async () => {
    const demo = await run(process.execPath, [fromRoot("examples/demo/main.ts"), runtime]);
    assert.equal(demo.status, 0, demo.stdout + demo.stderr);
    assert.match(demo.stdout, /ran the 13 allowed calls, and none of the 6 others/);
  });
}

for (const hostName of HOSTS) {
  test(`the example config gives each token its own policy on ${hostName}`, async (t) => {
    const { url } = await guardedBrokerage(t, hostName, "examples/toolweir.json", "a-secret");

    const [list, order] = (await drive(url, "example-research-token", [{}, buy(1)])).outcomes;
    assert.deepEqual(
      list.tools.map((tool) => tool.name),
      [
        "get_quote",
        "get_account_balance",
        "read_backtest",
        "run_preset_backtest_tool",
        "backtest_pine_grid",
      ],
    );
    assert.equal(ruleThatDenied(order), "/default");

    const orders = [buy(100), buy(100), buy(51), buy(50)];
    const { outcomes } = await drive(url, "example-trading-token", orders);
    const overCap = "/tools/place_buy_order/limits/0";
    assert.deepEqual(outcomes.map(ruleThatDenied), [null, null, overCap, null]);
  });

  test(`the guardrails stop a huge order and only note a market order on ${hostName}`, async (t) => {
    const host = await guardedBrokerage(t, hostName, "examples/policies/guardrails.yaml");
    const { outcomes } = await drive(host.url, "unchecked", [buy(1001), buy(1, "market")]);
    assert.deepEqual(outcomes.map(ruleThatDenied), ["/tools/place_*_order/deny_if/0", null]);
    const { shadow } = await host.waitForAudit((line) => line.shadow && line.decision === "allow");
    assert.deepEqual(shadow, { decision: "deny", rule: "/tools/place_*_order/deny_if/1" });
  });
}

// Stock clients are fussy about answers that they did not expect: a wrong status or a missing field
// ends a session or hangs it. So each of them meets every kind of answer that Toolweir gives.

import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import { after, before, describe, test } from "node:test";
import { startBrokerage } from "../../examples/brokerage/server.ts";
import { HOSTS, startHost } from "../support/hosts.ts";
import { DRIVERS } from "./drivers.ts";

const BROKER_TOKEN = "known-only-to-the-gateway";
const tokenOf = (index) => `token-of-client-${index}`;

const CONFIG = {
  version: "1",
  servers: {
    broker: {
      url: "http://127.0.0.1:3001/mcp",
      headers: { authorization: `Bearer \${BROKER_TOKEN}` },
    },
  },
  policies: {
    careful: {
      version: "1",
      default: "allow",
      hide: ["admin_*"],
      resources: { deny: ["file:*"] },
      tools: {
        reset_backtest: { action: "deny", reason: "Results cannot be recovered." },
        get_account_balance: { rate_limit: "1/hour" },
      },
    },
  },
  // A grant for each client gives each its own counter.
  grants: Object.fromEntries(
    DRIVERS.map((_, index) => [
      `client-${index}`,
      {
        server: "broker",
        policy: "careful",
        token_sha256: createHash("sha256").update(tokenOf(index)).digest("hex"),
      },
    ]),
  ),
};

const STEPS = {
  list: {},
  allowed: { call: "get_account_balance", args: {} },
  overLimit: { call: "get_account_balance", args: {} },
  denied: { call: "reset_backtest", args: {} },
  hidden: { call: "admin_withdraw_funds", args: { amount: 1 } },
  deniedRead: { read: "file:///statements/latest.csv" },
  afterwards: { call: "get_quote", args: { symbol: "ACME" } },
};

for (const hostName of HOSTS) {
  describe(`official clients through ${hostName}`, () => {
    const ran = [];
    let brokerage: Awaited<ReturnType<typeof startBrokerage>>;
    let host: Awaited<ReturnType<typeof startHost>>;
    before(async () => {
      brokerage = await startBrokerage({ token: BROKER_TOKEN, onCall: (tool) => ran.push(tool) });
      host = await startHost(hostName, {
        config: CONFIG,
        upstream: brokerage.url,
        env: { BROKER_TOKEN },
      });
    });
    after(async () => {
      await host?.stop();
      await brokerage.close();
    });

    for (const [index, { name, version, drive }] of DRIVERS.entries()) {
      test(`${name} on ${version} lists, calls, and carries on after each denial`, async () => {
        ran.length = 0;
        const report = await drive(host.url, tokenOf(index), Object.values(STEPS));
        const seen = Object.fromEntries(Object.keys(STEPS).map((k, i) => [k, report.outcomes[i]]));

        assert.equal(report.version, version);
        assert.deepEqual(
          seen.list.tools.map((tool) => tool.name),
          [
            "get_quote",
            "get_account_balance",
            "read_backtest",
            "run_preset_backtest_tool",
            "backtest_pine_grid",
            "place_buy_order",
            "place_sell_order",
            "reset_backtest",
          ],
        );
        assert.equal(seen.allowed.structuredContent.cash, 1_000_000);
        assert.equal(seen.overLimit.isError, true);
        assert(seen.overLimit._meta["toolweir/retryAfterSeconds"] > 3000);
        assert.equal(seen.denied.isError, true);
        assert.match(seen.denied.content[0].text, /Results cannot be recovered/);
        assert.equal(seen.denied._meta["toolweir/rule"], "/tools/reset_backtest/action");
        assert.deepEqual(seen.hidden, { error: -32602 });
        assert.deepEqual(seen.deniedRead, { error: -31001 });
        assert.equal(seen.afterwards.structuredContent.price, 182.5);
        assert.deepEqual(ran, ["get_account_balance", "get_quote"]);
      });
    }
  });
}

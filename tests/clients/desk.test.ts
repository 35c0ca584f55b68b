// The rules of examples/desk hold on each host, for an official client of each era.

import assert from "node:assert/strict";
import { hash } from "node:crypto";
import { cp, readFile } from "node:fs/promises";
import { type TestContext, test } from "node:test";
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { startBrokerage } from "../../examples/brokerage/server.ts";
import { workspace } from "../support/cli.ts";
import { HOSTS, type HostName, startHost } from "../support/hosts.ts";
import { fromRoot } from "../support/paths.ts";

const ENV = { TOOLWEIR_ADMIN_TOKEN: "test-token-admin", TOOLWEIR_SECRET: "a secret for both runs" };
const HOURS = /\{ days: \[mon-fri\].*\}/;
const OWN = "/tools/submit_order";
const FIRM = "/extends/0/tools";

/** Each era's client has a grant of its own, whose token is its mode. */
const MODES = ["legacy", "auto"] as const;
type Mode = (typeof MODES)[number];

/** A zone in which it is about noon, so that no day ends during the test. */
const HOURS_AHEAD = 12 - new Date().getUTCHours();
const NOON_ZONE = `Etc/GMT${HOURS_AHEAD > 0 ? "-" : "+"}${Math.abs(HOURS_AHEAD)}`;

/** The example in a folder of its own, and a way to run it there with one state. */
async function setUp(t: TestContext, hostName: HostName) {
  const ran: string[] = [];
  const brokerage = await startBrokerage({ hasDesk: true, onCall: (tool) => ran.push(tool) });
  t.after(brokerage.close);
  const { folder, path, write } = await workspace(t);
  await cp(fromRoot("examples/desk"), folder, { recursive: true });
  async function edit(name: string, ...changes: [from: RegExp, to: string][]) {
    let text = await readFile(fromRoot("examples/desk", name), "utf8");
    for (const [from, to] of changes) {
      assert.match(text, from);
      text = text.replace(from, to);
    }
    await write(name, text);
  }
  const grant = (mode: Mode) => `  ${mode}:\n$1"${hash("sha256", mode)}"\n`;
  const grants = MODES.map(grant).join("");
  await edit(
    "toolweir.yaml",
    [/http:[^"]+/g, brokerage.url],
    [/ {2}desk-agent:\n([^"]+).*/, grants],
  );
  await edit("equities.yaml", [/America\/New_York/g, NOON_ZONE]);

  /** Starts the host with the exchange open in these hours, for each client to use in turn. */
  async function run(server: string, hours: string, use: (agent: Agent) => Promise<void>) {
    await edit("firm.yaml", [HOURS, `{ ${hours}, zone: "${NOON_ZONE}" }`]);
    const options = {
      config: path("toolweir.yaml"),
      upstream: brokerage.url,
      state: path("state"),
    };
    const host = await startHost(hostName, { ...options, server, env: ENV });
    try {
      for (const mode of MODES) {
        const client = new Client({ name: "desk", version: "1" }, { versionNegotiation: { mode } });
        const requestInit = { headers: { authorization: `Bearer ${mode}` } };
        const url = new URL(`${host.url}/${server}`);
        await client.connect(new StreamableHTTPClientTransport(url, { requestInit }));
        assert.equal(client.getNegotiatedProtocolVersion()?.startsWith("2026"), mode === "auto");
        await use(new Agent(client, mode)).finally(() => client.close());
      }
    } finally {
      await host.stop();
    }
  }
  return { run, ran };
}

/** A result's structured content, its text, and the rule that denied the call if one did. */
type Outcome = Record<string, unknown> & { text: string };

class Agent {
  readonly mode: Mode;
  readonly #client: Client;

  constructor(client: Client, mode: Mode) {
    this.#client = client;
    this.mode = mode;
  }

  async call(name: string, args: Record<string, unknown>): Promise<Outcome> {
    const result = await this.#client.callTool({ name, arguments: args });
    const rule = result._meta?.["toolweir/rule"];
    const text = JSON.stringify(result.content);
    assert(rule || !result.isError, text);
    return { rule, text, ...(result.structuredContent as Record<string, unknown>) };
  }

  order(symbol: string, quantity: number, price?: number) {
    const order_type = price === undefined ? "market" : "limit";
    return this.call("submit_order", { symbol, side: "sell", quantity, order_type, price });
  }

  /** How many of 50 calls at once go through. */
  async race(call: (index: number) => Promise<Outcome>) {
    const outcomes = await Promise.all(Array.from({ length: 50 }, (_, index) => call(index)));
    return outcomes.filter(({ rule }) => !rule).length;
  }
}

const OPEN = 'from: "06:00", to: "18:00"';
const CLOSED = 'from: "20:00", to: "22:00"';

for (const hostName of HOSTS) {
  test(`a desk's rules hold on ${hostName}, under races and across restarts`, async (t) => {
    const { run, ran } = await setUp(t, hostName);
    const kept = new Map<Mode, Record<string, Outcome>>();

    await run("broker", OPEN, async (agent) => {
      assert.match((await agent.order("GLBX", 1)).text, /noted by a call of get_quote/);
      for (const symbol of ["ACME", "GLBX", "UMBR"]) await agent.call("get_quote", { symbol });
      assert.equal((await agent.order("INIT", 1, 1)).rule, `${FIRM}/*_order/deny_if/0`);
      assert.equal((await agent.call("admin_withdraw_funds", { amount: 1 })).rule, "/default");
      assert.equal((await agent.order("GLBX", 11)).rule, `${OWN}/require/0`);

      // Each would be 8,900 at the quote, so the second fits only if the first cost nothing.
      for (const price of [1, 2]) {
        assert.match((await agent.order("UMBR", 1_001, price)).text, /too large/);
      }
      // At the quote of 182.50, ten of these fit under the 10,000 for one symbol.
      assert.equal(await agent.race((index) => agent.order("ACME", 5, (index + 1) / 100)), 10);
      assert.equal(await agent.race(() => agent.order("GLBX", 10)), 1);
      const order = await agent.order("GLBX", 200, 41.2);

      const backtest = (preset: string) =>
        agent.call("run_preset_backtest_tool", { symbol: "ACME", preset });
      const passed = await backtest("slow_momentum");
      kept.set(agent.mode, { order, passed, failed: await backtest("fast_momentum") });
      await agent.call("read_report", { name: "market_outlook" });
    });

    await run("mail", OPEN, async (agent) => {
      assert.equal((await agent.call("send_mail", { to: "a", body: "b" })).rule, undefined);
    });

    await run("broker", OPEN, async (agent) => {
      const field = (name: string, key: string) => kept.get(agent.mode)?.[name]?.[key];
      for (const symbol of ["ACME", "UMBR"]) await agent.call("get_quote", { symbol });
      assert.equal((await agent.order("ACME", 5)).rule, `${OWN}/limits/1`);
      // 17,777 of the day's 25,000 are used.
      assert.equal((await agent.order("UMBR", 900, 8.9)).rule, `${OWN}/limits/0`);

      const cancel = (order_id: unknown) => agent.call("cancel_order", { order_id });
      assert.equal((await cancel("open-1")).rule, "/tools/cancel_order/require/0");
      assert.equal((await cancel(field("order", "order_id"))).rule, undefined);

      const deploy = (name: string) =>
        agent.call("deploy_strategy", { backtest_id: field(name, "backtest_id") });
      assert.equal((await deploy("failed")).rule, "/tools/deploy_strategy/require/0");
      assert.equal(await agent.race(() => deploy("passed")), 1);
      await agent.call("read_report", { name: "merger_memo" });
    });

    await run("mail", OPEN, async (agent) => {
      assert.equal(await agent.race(() => agent.call("send_mail", { to: "a", body: "b" })), 0);
    });

    await run("broker", CLOSED, async (agent) => {
      assert.match((await agent.order("UMBR", 1)).text, /closed.*next opens on .* 20:00 in Etc/);
    });
    const count = (tool: string) => ran.filter((it) => it === tool).length;
    assert.deepEqual(["submit_order", "deploy_strategy", "send_mail"].map(count), [28, 2, 2]);
  });
}

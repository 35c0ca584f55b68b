// usage: node examples/demo/main.ts [envoy|wrangler]
// A real MCP client calls the example brokerage through Toolweir. Whatever the narration claims is
// asserted first, so the demo fails rather than mislead.

import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { toolweir } from "../../tests/support/cli.ts";
import { type Host, type HostOptions, startHost } from "../../tests/support/hosts.ts";
import { fromRoot } from "../../tests/support/paths.ts";
import { startWrangler } from "../../tests/support/wrangler.ts";
import { startBrokerage } from "../brokerage/server.ts";
import * as say from "./narrator.ts";

const POLICY = "examples/demo/policy.json";

const [runtime, start] =
  process.argv[2] === "wrangler"
    ? ["a Cloudflare Worker, under wrangler dev", startWrangler]
    : ["an Envoy filter", (options: HostOptions) => startHost("envoy", options)];
const env = { TOOLWEIR_ADMIN_TOKEN: randomUUID() };

/** The tools that the brokerage has run, in order. */
const ran: string[] = [];
const tally = { allowed: 0, denied: 0, waiting: 0 };

const brokerage = await startBrokerage({ onCall: (tool) => ran.push(tool) });
const host = await start({ config: fromRoot(POLICY), upstream: brokerage.url, env });
try {
  const [agent, unguarded] = await Promise.all([connect(host.url), connect(brokerage.url)]);
  say.title("Toolweir: an agent, a brokerage, and a policy between them", {
    agent: "the official MCP client for TypeScript",
    gateway: `Toolweir as ${runtime}, at ${host.url}`,
    server: `a brokerage that does whatever it is asked, at ${brokerage.url}`,
    policy: POLICY,
  });
  await read(agent);
  await unlistedTool(agent);
  await hiddenTool(agent, unguarded);
  await orders(agent);
  await backtests(agent);
  await approval(agent);
  await auditTrail(host);
  say.conclusion(
    `The brokerage ran the ${tally.allowed} allowed calls, and none of the ${tally.denied + tally.waiting} others.`,
  );
  await Promise.all([agent.close(), unguarded.close()]);
} finally {
  await host.stop();
  await brokerage.close();
}

async function read(agent: Client) {
  say.chapter("A read goes through");
  await showAllowed(agent, "get_quote", { symbol: "ACME" });
}

async function unlistedTool(agent: Client) {
  say.chapter("A tool that the policy does not name is denied");
  await showDenied(agent, "place_sell_order", {
    symbol: "ACME",
    quantity: 1,
    order_type: "market",
  });
}

async function hiddenTool(agent: Client, unguarded: Client) {
  say.chapter("A hidden tool is missing from the list, and guessing its name does not help");
  const names = async (client: Client) => (await client.listTools()).tools.map(({ name }) => name);
  const shown = await names(agent);
  const offered = await names(unguarded);
  const missing = offered.filter((name) => !shown.includes(name));
  assert.deepEqual(missing, ["admin_withdraw_funds"]);
  say.sent("tools/list");
  say.allowed(`${shown.length} of the server's ${offered.length} tools. Left out: ${missing}`);
  await showDenied(agent, "admin_withdraw_funds", { amount: 250_000 });
}

async function orders(agent: Client) {
  say.chapter("An oversized order is refused with a reason, so the agent can correct it");
  const order = { symbol: "ACME", quantity: 5000, order_type: "limit", price: 183 };
  const { text } = await showDenied(agent, "place_buy_order", order);
  assert.match(text, /at most 100 shares/);
  await showAllowed(agent, "place_buy_order", { ...order, quantity: 50 });
}

async function backtests(agent: Client) {
  say.chapter("The 11th backtest in a minute is told when to retry");
  const tool = "run_preset_backtest_tool";
  const args = { symbol: "GLBX", preset: "fast_momentum" };
  for (let n = 0; n < 10; n++) await call(agent, tool, args, "allowed");
  say.sent(tool, `${JSON.stringify(args)} × 10`);
  say.allowed("all ten ran");
  const { meta } = await showDenied(agent, tool, args);
  const wait = Number(meta["toolweir/retryAfterSeconds"]);
  assert(wait >= 1 && wait <= 61, `expected a wait of about a minute, not ${wait} s`);
}

async function approval(agent: Client) {
  say.chapter("A reset waits for a person, and one approval lets it run once");
  say.sent("reset_backtest");
  const { text, meta } = await call(agent, "reset_backtest", {}, "waiting");
  say.waiting(text);

  const command = ["approvals", "approve", String(meta["toolweir/approval"])];
  const approved = await toolweir(command, { env: { ...env, TOOLWEIR_URL: `${host.adminUrl}` } });
  assert.equal(approved.status, 0, approved.stderr);
  say.note(`$ toolweir ${command.join(" ")}`);
  await showAllowed(agent, "reset_backtest", {});
  say.sent("reset_backtest", "a second time");
  await call(agent, "reset_backtest", {}, "waiting");
  say.waiting("That approval is used up.");
}

async function auditTrail(host: Host) {
  say.chapter("Every decision is on record, without the arguments' values");
  const calls = () => host.audit.filter((line) => line.method === "tools/call");
  await host.waitForAudit(() => calls().length >= tally.allowed + tally.denied + tally.waiting);
  const count = (decision: string) => calls().filter((line) => line.decision === decision).length;
  assert.deepEqual(
    { allowed: count("allow"), denied: count("deny"), waiting: count("approve") },
    tally,
  );
  assert.doesNotMatch(JSON.stringify(host.audit), /ACME|GLBX/);

  const line = calls().find((line) => line.tool === "place_buy_order" && line.decision === "deny");
  assert(line, "the refused order has no audit line");
  console.log(`   ${calls().length} calls, a JSON line for each. The oversized order's says:`);
  for (const [key, value] of Object.entries(line)) {
    if (value !== null) say.note(`  ${key.padEnd(12)}${JSON.stringify(value)}`);
  }
}

type Arguments = Record<string, unknown>;

async function showAllowed(agent: Client, tool: string, args: Arguments) {
  say.sent(tool, JSON.stringify(args));
  say.allowed((await call(agent, tool, args, "allowed")).text);
}

async function showDenied(agent: Client, tool: string, args: Arguments) {
  say.sent(tool, JSON.stringify(args));
  const answer = await call(agent, tool, args, "denied");
  assert.equal(answer.meta["toolweir/decision"], "deny");
  say.denied(answer.text, String(answer.meta["toolweir/rule"]));
  return answer;
}

/** Calls a tool, and checks the outcome at both ends: the agent's answer and the server's record. */
async function call(agent: Client, tool: string, args: Arguments, expected: keyof typeof tally) {
  const before = ran.length;
  const result = await agent.callTool({ name: tool, arguments: args });
  const text = result.content.map((part) => (part.type === "text" ? part.text : "")).join("");
  const stopped = result._meta?.["toolweir/decision"] === "approve" ? "waiting" : "denied";
  assert.equal(result.isError ? stopped : "allowed", expected, `${tool} answered: ${text}`);
  assert.deepEqual(ran.slice(before), expected === "allowed" ? [tool] : []);
  tally[expected]++;
  return { text, meta: result._meta ?? {} };
}

async function connect(url: string): Promise<Client> {
  const client = new Client(
    { name: "toolweir-demo", version: "1.0.0" },
    { versionNegotiation: { mode: "auto" } },
  );
  await client.connect(new StreamableHTTPClientTransport(new URL(url)));
  return client;
}

// usage: node bench/live.ts [--rounds N]
// How long the console's live pages take with 1,000 tools and 1,000 grants.

import { hash } from "node:crypto";
import { parseArgs } from "node:util";
import { McpServer } from "@modelcontextprotocol/server";
import type { Locator, Page } from "playwright-core";
import { z } from "zod";
import { serveHttp } from "../examples/brokerage/http.ts";
import { launchBrowser, openTab } from "../tests/support/browser.ts";
import { type HostName, startHost } from "../tests/support/hosts.ts";
import { ADMIN_TOKEN } from "../tests/support/ledger.ts";
import { printTable, summary } from "./table.ts";

const HOSTS: HostName[] = ["native", "worker"];
const names = (prefix: string) => Array.from({ length: 1_000 }, (_, n) => `${prefix}${n}`);
const RULES = { require: [{ conditions: [{ path: "args.limit", op: "lte", value: 100 }] }] };
const CONFIG = {
  version: "1",
  live: true,
  policies: {
    desk: { default: "deny", tools: Object.fromEntries(names("get_").map((it) => [it, RULES])) },
  },
  grants: Object.fromEntries(
    names("agent-").map((it) => [it, { policy: "desk", token_sha256: hash("sha256", it) }]),
  ),
};

const { values } = parseArgs({ options: { rounds: { type: "string", default: "5" } } });
const server = await serveHttp(() => {
  const server = new McpServer({ name: "large", version: "1" });
  const tool = { description: "Lists records.", inputSchema: z.object({ limit: z.int() }) };
  for (const name of names("get_")) server.registerTool(name, tool, () => ({ content: [] }));
  return server;
}, {});
const browser = await launchBrowser();

const columns: Map<string, number[]>[] = [];
for (const name of HOSTS) {
  const env = { TOOLWEIR_ADMIN_TOKEN: ADMIN_TOKEN };
  const host = await startHost(name, { config: CONFIG, upstream: server.url, env });
  const { page } = await openTab(browser);
  const times = new Map<string, number[]>();
  await page.goto(`${host.adminUrl}/admin/#token=${ADMIN_TOKEN}`);
  for (let round = 0; round < Number(values.rounds); round++) await walk(page, round, times);
  columns.push(times);
  await page.close();
  await host.stop();
}
await Promise.all([browser.close(), server.close()]);
const row = (step: string) => [step, ...columns.map((it) => summary(it.get(step) ?? [], 0))];
printTable([["ms", ...HOSTS], ...[...(columns[0]?.keys() ?? [])].map(row)]);

/** Each step is timed from its click until its result is visible. */
async function walk(page: Page, round: number, times: Map<string, number[]>) {
  async function step(name: string, control: Locator, result: Locator) {
    const start = performance.now();
    await control.dispatchEvent("click");
    await result.first().waitFor();
    times.set(name, [...(times.get(name) ?? []), performance.now() - start]);
  }
  const link = (name: string) => page.locator("nav a", { hasText: name });
  const button = (name: string) => page.locator("button", { hasText: name });
  const deny = page.locator(`[aria-label="Treatment of get_${round}"] .deny`);

  await step("Grants", link("Grants"), page.locator("article"));
  await step("Policies, with the server's tools", link("Policies"), deny);
  await step("A tool's switch", deny, deny.and(page.locator('[aria-pressed="true"]')));
  await step("The review of that change", button("Review the change"), button("Make it live"));
  await step("Making it live", button("Make it live"), page.getByText(/Version \w+ is live/));
  await step("Versions, with a comparison", link("Versions"), page.getByText("Stricter."));
}

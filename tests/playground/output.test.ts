// What the playground produces: a link, a test file, files to deploy, and the npm package.

import assert from "node:assert/strict";
import { copyFile, readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { type TestContext, test } from "node:test";
import type { Page } from "playwright-core";
import { startBrokerage } from "../../examples/brokerage/server.ts";
import { typescriptV2 } from "../clients/drivers.ts";
import { ENVOY } from "../envoy/support.ts";
import { openTab } from "../support/browser.ts";
import { fromRoot } from "../support/paths.ts";
import { freePort } from "../support/ports.ts";
import { run, startServer } from "../support/process.ts";
import { scratchFolder } from "../support/scratch.ts";
import { expectVerdict, fragmentOf } from "./site.ts";
import {
  browser,
  goTo,
  open,
  openExample,
  policyText,
  press,
  save,
  share,
  site,
  write,
} from "./support.ts";

const TOOLWEIR = fromRoot("dist/toolweir");
const QUOTES_ONLY = "# 견적 😀\nversion: 1\ndefault: deny\ntools: {get_quote: {}}\n";

async function succeed(command: string, args: string[], cwd?: string): Promise<string> {
  const { status, stdout, stderr } = await run(command, args, { cwd });
  assert.equal(status, 0, stdout + stderr);
  return stdout;
}

async function unzip(t: TestContext, page: Page, name: string): Promise<string> {
  const folder = await scratchFolder(t);
  await writeFile(join(folder, name), await save(page, `Download ${name}`));
  await succeed("python3", ["-m", "zipfile", "--extract", name, "."], folder);
  return folder;
}

test("a link carries the work to another browser, and a reload keeps later edits", async (t) => {
  const page = await open(t);
  await write(page, QUOTES_ONLY);
  await page.getByLabel("quantity").fill("7");

  const other = await open(t, await share(page));
  await expectVerdict(other, "deny", "/default");
  assert.equal(await policyText(other), QUOTES_ONLY);
  assert.equal(await other.getByLabel("quantity").inputValue(), "7");
  assert.equal(await other.locator(".steps > li").count(), 3);

  await other.getByRole("combobox", { name: "Tool" }).selectOption("get_quote");
  await other.reload();
  await expectVerdict(other, "allow", "/tools/get_quote");
  assert.equal(await policyText(other), QUOTES_ONLY);
  await goTo(other, "Tools");
  await other.getByRole("heading", { name: "Example broker" }).waitFor();
});

test("a saved timeline passes toolweir test, and fails once its policy changes", async (t) => {
  const folder = await scratchFolder(t);
  const page = await open(t);
  for (const button of ["Approve", "Send", "Send", "+1 h", "+1 d", "Send", "Refuse"]) {
    await press(page, button);
  }
  for (const button of ["Send", "Small order", "Send 20 times", "JSON-RPC"]) {
    await press(page, button);
  }
  await write(page, '{"jsonrpc": "2.0", "id": 1, "id": 2', "JSON-RPC message");
  await press(page, "Send");
  const trading = (await save(page, "Save as test")).toString();
  const kinds = JSON.parse(trading).tests[0].steps.flatMap(Object.keys);
  for (const key of ["call", "body", "repeat", "advance", "person"]) assert(kinds.includes(key));

  await openExample(page, "research");
  for (const button of ["Send", "Fetch a page", "Send"]) await press(page, button);
  const research = (await save(page, "Save as test")).toString();
  assert.match(research, /"claims".*"client_gets"/);

  await writeFile(join(folder, "trading.test.json"), trading);
  await writeFile(join(folder, "research.test.json"), research);
  await succeed(TOOLWEIR, ["test", "trading.test.json", "research.test.json"], folder);
  await writeFile(join(folder, "trading.test.json"), trading.replace("20000", "30000"));
  assert.equal((await run(TOOLWEIR, ["test", join(folder, "trading.test.json")])).status, 1);
});

test("the files exported for Envoy guard a server", async (t) => {
  const ran: string[] = [];
  const brokerage = await startBrokerage({ onCall: (tool) => ran.push(tool) });
  t.after(brokerage.close);
  const port = await freePort();

  const page = await open(t);
  await goTo(page, "Deploy");
  await press(page, "Envoy");
  await page.getByText("Envoy has nowhere to keep approvals").waitFor();
  await write(page, QUOTES_ONLY);
  await page.getByLabel("Port").fill("http");
  await page.getByText("The port must be a whole number").waitFor();
  await page.getByLabel("URL of the MCP server").fill(brokerage.url);
  await page.getByLabel("Port").fill(String(port));
  await page.getByLabel("The text of envoy.yaml").getByText(`port_value: ${port}`).waitFor();
  const cwd = await unzip(t, page, "toolweir-envoy.zip");
  await copyFile(fromRoot("dist/toolweir-envoy.wasm"), join(cwd, "toolweir-envoy.wasm"));

  const options = ["--config-path", "envoy.yaml", "--concurrency", "1", "--disable-hot-restart"];
  const envoy = await startServer(ENVOY, options, { port, cwd });
  t.after(envoy.stop);
  const steps = [
    { call: "get_quote", args: { symbol: "ACME" } },
    { call: "reset_backtest", args: {} },
  ];
  const url = `http://127.0.0.1:${port}/mcp`;
  const [quote, reset] = (await typescriptV2("auto")(url, "unchecked", steps)).outcomes;
  assert.ok(!quote.isError);
  assert.equal(reset._meta["toolweir/decision"], "deny");
  assert.deepEqual(ran, ["get_quote"]);
});

test("the Worker's files are the command line's, and a Worker serves the playground", async (t) => {
  const upstream = `http://127.0.0.1:${await freePort()}/mcp`;
  const page = await open(t, fragmentOf({ policy: QUOTES_ONLY }));
  await goTo(page, "Deploy");
  await page.getByLabel("URL of the MCP server").fill(upstream);
  await page.getByLabel("The text of src/config.json").getByText(upstream).waitFor();
  const saved = await unzip(t, page, "toolweir-worker.zip");

  const cwd = await scratchFolder(t);
  const args = ["export", "worker", join(saved, "policy.yaml"), "--upstream", upstream, "-o", cwd];
  await succeed(TOOLWEIR, args);
  for (const file of ["wrangler.toml", "src/config.json"]) {
    assert.equal(
      await readFile(join(saved, file), "utf8"),
      await readFile(join(cwd, file), "utf8"),
    );
  }

  await succeed(TOOLWEIR, [...args, "--playground"]);
  const port = await freePort();
  const env = {
    WRANGLER_SEND_METRICS: "false",
    WRANGLER_SEND_ERROR_REPORTS: "false",
    WRANGLER_HIDE_BANNER: "true",
    CLOUDFLARE_CF_FETCH_ENABLED: "false",
  };
  const dev = ["dev", "--ip=127.0.0.1", `--port=${port}`, `--inspector-port=${await freePort()}`];
  const wrangler = await startServer("wrangler", dev, { port, cwd, env });
  try {
    const served = await openTab(browser);
    await served.page.goto(`http://127.0.0.1:${port}/playground`);
    await expectVerdict(served.page, "approve");
    await served.page.close();
    assert.deepEqual(served.problems, []);
  } finally {
    await wrangler.stop();
  }
});

test("the packed package, installed in an empty folder, is typed and decides a call", async (t) => {
  const folder = await scratchFolder(t);
  const offline = ["--offline", "--no-update-notifier", "--silent"];
  const archive = await succeed("npm", ["pack", fromRoot("dist/npm"), ...offline], folder);
  await writeFile(join(folder, "package.json"), '{"type": "module"}');
  await succeed("npm", ["install", `./${archive.trim()}`, "--no-audit", ...offline], folder);
  await writeFile(
    join(folder, "main.ts"),
    `import { type Decision, init, Simulator, scan } from "@toolweir/playground";
    await init();
    const simulator = new Simulator("version: 1\\ndefault: deny\\ntools: {a: {rate_limit: 1/day}}");
    const decisions: Decision[] = ["a", "a", "b"].map((tool) => simulator.call(tool).decision);
    // @ts-expect-error: with no types, this would be allowed.
    simulator.call("a").verdict;
    // Node's readFile leaves a file's byte order mark in its text.
    const [tool] = scan('\\ufeff[{"name": "delete_file"}]').tools;
    console.log(decisions.join(), tool?.category);`,
  );
  await succeed("tsc", ["--noEmit", "--strict", "--module", "nodenext", "main.ts"], folder);
  assert.equal(await succeed("node", ["main.ts"], folder), "allow,deny,deny Destructive\n");

  // The same files, with no bundler, in a browser.
  const { page } = await openTab(browser);
  t.after(() => page.close());
  const installed = join(folder, "node_modules/@toolweir/playground");
  await writeFile(join(installed, "index.html"), "<title>Empty</title>");
  await page.route("**/*", (route) =>
    route.fulfill({ path: join(installed, new URL(route.request().url()).pathname) }),
  );
  await page.goto(new URL("/index.html", site.url).href);
  const decision = await page.evaluate(`import("./index.js").then(async ({ init, Simulator }) => {
    await init();
    return new Simulator("version: 1\\ndefault: deny").call("a").decision;
  })`);
  assert.equal(decision, "deny");
});

test("an export's README and the page name the tokens and the client's address", async (t) => {
  const page = await open(t);
  await goTo(page, "Deploy");
  async function expectSteps(name: string, words: string[]) {
    const readme = await readFile(join(await unzip(t, page, name), "README.md"), "utf8");
    const shown = await page.locator(".instructions").innerText();
    for (const word of words) assert(readme.includes(word) && shown.includes(word), word);
  }
  await expectSteps("toolweir-worker.zip", ["secret put TOOLWEIR_ADMIN_TOKEN", "workers.dev/mcp"]);
  await press(page, "Envoy");
  await page.getByRole("button", { name: "Use a ledger at" }).click();
  const tokens = ["TOOLWEIR_LEDGER_TOKEN", "TOOLWEIR_ADMIN_TOKEN"];
  await expectSteps("toolweir-envoy.zip", [...tokens, "http://127.0.0.1:8080/mcp"]);
});

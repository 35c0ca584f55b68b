// Rules that the page drafts or faults: across servers, from an audit log, and against a schema.

import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import { readFile } from "node:fs/promises";
import { test } from "node:test";
import { assertUsable, PHONE } from "../support/browser.ts";
import { workspace } from "../support/cli.ts";
import { fragmentOf } from "./site.ts";
import * as user from "./support.ts";

const { expectNotice, goTo, open, policyText, press, save } = user;

test("several servers show their paths to a way out, and get scan's draft", async (t) => {
  const files = await workspace(t, {
    "files.json": [{ name: "read_file" }, { name: "get_time" }],
    "mail.json": [{ name: "send_email" }, { name: "delete_email" }],
    "web.json": [{ name: "read_webpage" }],
    "broken.json": "{",
  });
  await files.toolweir("scan", "files.json", "mail.json", "web.json", "--draft", "toolweir.json");
  const expected = JSON.parse(await readFile(files.path("toolweir.json"), "utf8"));

  const page = await open(t, "", PHONE);
  async function add(...names: string[]) {
    const chooser = page.waitForEvent("filechooser");
    await press(page, "Add lists");
    await (await chooser).setFiles(names.map(files.path));
  }
  await goTo(page, "Tools");
  await add("files.json", "broken.json", "mail.json");
  await expectNotice(page, "The server broken was not added: not JSON");
  await page.getByText("No path was found").waitFor();
  await add("web.json");
  await page.getByLabel("The rules that cut the paths").getByText('"remember"').waitFor();
  assert.deepEqual(await page.locator(".leak-path p").allInnerTexts(), [
    "web: read_webpage",
    "files: read_file",
    "mail: send_email",
  ]);
  await assertUsable(page, "playground-leaks");

  const token = await page.getByLabel("The agent’s token").innerText();
  expected.grants.agent.token_sha256 = createHash("sha256").update(token).digest("hex");
  assert.deepEqual(JSON.parse(String(await save(page, "Download toolweir.json"))), expected);

  await page.getByLabel("Have a person decide").check();
  await page.getByLabel("The rules that cut the paths").getByText('"approve_if"').waitFor();
  await press(page, "Remove web");
  await page.getByText("No path was found").waitFor();
  await press(page, "Add the server above");
  await page.getByRole("button", { name: "Remove Example broker" }).waitFor();
});

function auditLine(second: number, grant: string, tool: string, values: object, decision: string) {
  const time = new Date(Date.UTC(2030, 0, 7, 14, 30, second)).toISOString();
  const call = { method: "tools/call", tool, arguments: Object.keys(values), values };
  return JSON.stringify({ time, request_id: `${second}`, grant, caller: grant, ...call, decision });
}

test("an audit log gives the policy of toolweir learn, and a bad one its cause", async (t) => {
  const log = [
    auditLine(0, "bot", "buy", { quantity: 5 }, "allow"),
    auditLine(1, "bot", "buy", { quantity: 20 }, "allow"),
    auditLine(2, "bot", "buy", { quantity: 9000 }, "deny"),
    auditLine(3, "analyst", "get_*", {}, "allow"),
  ].join("\r\n");
  const files = await workspace(t, { "audit.jsonl": log });
  const learnt = await files.toolweir("learn", "audit.jsonl", "--grant=bot", "--headroom=100");

  const page = await open(t, "", PHONE);
  await goTo(page, "Learn");
  await user.choose(page, "Open a log", "bad.jsonl", `${log}\n{}`);
  await page.getByText("Nothing was learnt from bad.jsonl: line 5: not an audit record").waitFor();
  await user.choose(page, "Open a log", "audit.jsonl", Buffer.from(`\ufeff${log}`, "utf16le"));
  await page.getByText("Learnt from 3 allowed requests, and ignored 1 not allowed.").waitFor();
  await page.getByText("any of several grants or servers").waitFor();
  await page.getByText('No policy can name just the tool "get_*"').waitFor();
  await assertUsable(page, "playground-learn");

  await page.getByLabel("Only the grant").fill("nobody");
  await page.getByText("no allowed call of that grant or server").waitFor();
  await page.getByLabel("Only the grant").fill("bot");
  await page.getByLabel("Headroom").fill("much");
  await page.getByText("the headroom must be a whole number").waitFor();
  await page.getByLabel("Headroom").fill("100");
  await page.getByLabel("Learnt policy").getByText("max: 4").waitFor();
  await press(page, "Use the learnt policy");
  assert.equal(await policyText(page), learnt.stdout);
});

test("a cap that trusts a price, and an open object beside a rule, are warned of", async (t) => {
  const number = { type: "number" };
  const order = { quantity: number, price: number, order_type: { enum: ["limit", "market"] } };
  const api = { action: { type: "string" }, params: { type: "object" } };
  const tools = Object.entries({ order, api }).map(([name, properties]) => {
    return { name, inputSchema: { properties, required: Object.keys(properties) } };
  });
  const policy = `version: 1
default: deny
tools:
  order:
    limits: [{ counter: spend, window: day, max: 9, increment_from: [args.quantity, args.price] }]
  api:
    require: [{ conditions: [{ path: args.action, op: eq, value: list }] }]`;
  const page = await open(t, fragmentOf({ policy, tools: JSON.stringify(tools) }));
  await page.getByText("Valid, with 2 warnings").waitFor();
  assert.match(
    await page.locator(".problems").innerText(),
    /line 5\s+this trusts a price that the server may ignore.*line 7\s.*an object with any keys/s,
  );
});

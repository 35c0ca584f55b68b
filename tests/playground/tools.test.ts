// From a server's tools to a policy, and from one policy to the next.

import assert from "node:assert/strict";
import { readFile } from "node:fs/promises";
import { test } from "node:test";
import { parse } from "yaml";
import { workspace } from "../support/cli.ts";
import { expectVerdict, fragmentOf } from "./site.ts";
import * as user from "./support.ts";

const { expectNotice, goTo, open, policyText, press, treat, treatment, write } = user;

const MAIL = JSON.stringify({
  tools: [
    { name: "list_mail", description: "Lists the messages in a folder." },
    { name: "create_draft", description: "Creates a draft." },
    { name: "delete_mail", description: "Deletes a message." },
  ],
});

test("a pasted list gets the record and the policy that toolweir scan gives it", async (t) => {
  const files = await workspace(t, { "mail.json": MAIL });
  const scan = JSON.parse((await files.toolweir("scan", "mail.json", "--json")).stdout);

  const page = await open(t);
  await goTo(page, "Tools");
  await user.pasteTools(page, MAIL);
  await page.getByText(`Risk ${scan.server.score} of 100 · 3 tools`).waitFor();
  await page
    .getByRole("row", { name: "delete_mail" })
    .getByText("Destructive · critical")
    .waitFor();
  await press(page, "Use the recommended policy");
  await treatment(page, "create_draft", "Limit", true).waitFor();
  assert.deepEqual(JSON.parse(await policyText(page)), scan.policy);

  await page.getByText("The recommended policy", { exact: true }).click();
  await page.getByLabel("Ask a person").check();
  await press(page, "Use the recommended policy");
  await treatment(page, "delete_mail", "Approve", true).waitFor();

  const row = page.getByRole("row", { name: "list_mail" });
  await row.locator("summary").click();
  await row.getByText("Try a call").click();
  await expectVerdict(page, "allow", "/tools/list_mail");
});

test("a broker's list shows what decided, each operation, a budget and a ready policy", async (t) => {
  const text = { type: "string" };
  const order = { stock_code: text, quantity: {}, price: {}, order_type: text };
  const tools = [
    { name: "get_deposit_detail" },
    { name: "get_unfilled_orders" },
    { name: "start_bot" },
    { name: "desk", inputSchema: { properties: { action: { enum: ["list", "sell"] } } } },
    { name: "place_buy_order", inputSchema: { properties: order } },
  ];
  const page = await open(t);
  await goTo(page, "Tools");
  await user.pasteTools(page, JSON.stringify(tools));
  const row = (name: string) => page.getByRole("row", { name });
  await row("start_bot")
    .getByText('its server trades or pays, and its name has "bot"', { exact: true })
    .waitFor();
  await row("desk").locator("summary").click();
  await row("desk").getByText("action, Financial: sell.").waitFor();
  await row("place_buy_order").getByText("A budget allows limit buys").waitFor();

  await page.getByText("The recommended policy", { exact: true }).click();
  await page.getByLabel("Budget for any 24 hours").fill("5,000");
  await page.getByText("with no separators").waitFor();
  await page.getByLabel("Budget for any 24 hours").fill("5000");
  await page.getByText('"max": 5000').waitFor();
  await press(page, "Use the recommended policy");
  await expectNotice(page, "Took the recommended policy.");
  assert.equal(JSON.parse(await policyText(page)).tools.place_buy_order.limits[0].max, 5000);

  await press(page, "Use the ready policy");
  await expectNotice(page, "Took the ready policy.");
  assert.match(await policyText(page), /kiwoom_quote/);
});

test("the table and the text stay in step, and hand-written rules are kept", async (t) => {
  const page = await open(t);
  const original = await policyText(page);
  await goTo(page, "Tools");
  const listed = page.locator(".names li");

  await treat(page, "place_order", "Approve");
  await treat(page, "get_quote", "Hide");
  const edited = await policyText(page);
  assert.match(edited, /action: require_approval/);
  assert.match(edited, /hide: \[admin_\*, "?get_quote"?\]/);
  assert.match(edited, /^# A trading agent[\s\S]*Limit orders only/);
  const seen = ["list_positions", "place_order", "cancel_order", "withdraw_funds"];
  assert.deepEqual(await listed.allInnerTexts(), seen);

  for (const name of ["Limit", "Deny", "Allow"]) await treat(page, "place_order", name);
  await treat(page, "get_quote", "Allow");
  assert.equal(await policyText(page), original);

  await treatment(page, "admin_reset_account", "Allow").click();
  await expectNotice(page, "/hide/0 decides this");

  await write(page, "version: 1\ndefault: deny\nhide_denied: true\ntools: {withdraw_funds: {}}");
  await treatment(page, "withdraw_funds", "Allow", true).waitFor();
  assert.deepEqual(await listed.allInnerTexts(), ["withdraw_funds"]);
});

test("pins are those of toolweir pin, and keep a changed or new tool from the agent", async (t) => {
  const policy = "version: 1\ndefault: allow\n";
  const files = await workspace(t, { "mail.json": MAIL, "policy.yaml": policy });
  await files.toolweir("pin", "mail.json", "--policy", "policy.yaml");

  const page = await open(t, fragmentOf({ policy, tools: MAIL }));
  await goTo(page, "Tools");
  await press(page, "Pin the definitions");
  await page.getByText("Pinned", { exact: true }).waitFor();
  assert.equal(await policyText(page), await readFile(files.path("policy.yaml"), "utf8"));

  const later = MAIL.replace("Creates a", "Sends a").replace("delete_mail", "purge_mail");
  await user.pasteTools(page, later);
  await page.getByRole("row", { name: "create_draft" }).getByText("It has changed").waitFor();
  await page.getByRole("row", { name: "purge_mail" }).getByText("It has no pin").waitFor();
  assert.deepEqual(await page.locator(".names li").allInnerTexts(), ["list_mail"]);
  await press(page, "Update 3 pins");
  await page.getByText("3 of 3 tools").waitFor();
});

test("a dropped file is a tool list, or on the editor a policy", async (t) => {
  const page = await open(t);
  const drop = (selector: string, text: string) =>
    page.locator(selector).evaluate((target, text) => {
      const dataTransfer = new DataTransfer();
      dataTransfer.items.add(new File([text], "dropped.json"));
      target.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true }));
    }, text);
  await drop(".timeline", MAIL);
  await treatment(page, "list_mail", "Deny", true).waitFor();
  const file = '\ufeff{"version": 1,\r\n"default": "allow"}';
  await drop(".policy .cm-content", file);
  await treatment(page, "list_mail", "Allow", true).waitFor();
  assert.equal(await policyText(page), file);
  await user.openDocument(page, "A trading budget, with approval");
  await treatment(page, "list_mail", "Deny", true).waitFor();
});

test("a catalogue from scan --out is searched by name, and a record is opened", async (t) => {
  const files = await workspace(t, {
    "lists/postbox.json": MAIL,
    "lists/weather.json": [{ name: "get_forecast" }],
  });
  const scan = await files.toolweir("scan", "lists", "--out", "catalogue");
  assert.equal(scan.status, 0, scan.stderr);

  const page = await open(t);
  await goTo(page, "Tools");
  const chooser = page.waitForEvent("filechooser");
  await press(page, "Open a catalogue");
  await (await chooser).setFiles(files.path("catalogue"));
  await page.getByText("2 servers").waitFor();
  await page.getByLabel("Find a server").fill("POST");
  await page.getByText("1 server", { exact: true }).waitFor();
  await press(page, "postbox");
  await page.getByRole("heading", { name: "postbox" }).waitFor();
  await press(page, "Use the recommended policy");
  await treatment(page, "list_mail", "Allow", true).waitFor();
});

test("a comparison's witness runs in one click, whatever the timeline has used up", async (t) => {
  const page = await open(t);
  await press(page, "Small order");
  await press(page, "Send 20 times");
  await goTo(page, "Compare");
  await page.getByRole("heading", { name: "Looser", exact: true }).waitFor();
  assert.match(await page.locator(".witness").innerText(), /Needs approval[\s\S]*Allowed/);
  await press(page, "Run");
  await expectVerdict(page, "allow", "with no earlier calls");
  await press(page, "If sent next");
  await expectVerdict(page, "deny", "/tools/place_order/limits/0");

  await goTo(page, "Compare");
  await press(page, "Use the current one");
  await page.getByText("Every call is decided as before.").waitFor();
  await user.choose(page, "Open", "old.yaml", "version: 1\ndefault: allow");
  await page.getByText("it is proved that nothing new does").waitFor();
  await write(page, "version: [", "Earlier policy text");
  await page.getByText("The earlier policy has errors").waitFor();
});

test("one tool's recommended rule is seen and taken, and the others stay", async (t) => {
  const policy = "# Mine\nversion: 1\ndefault: deny\ntools:\n  list_mail: { rate_limit: 3/hour }\n";
  const page = await open(t, fragmentOf({ policy, tools: MAIL }));
  await goTo(page, "Tools");
  const row = page.getByRole("row", { name: "create_draft" });
  await row.locator("summary").click();
  const rule = JSON.parse(await row.getByLabel("The rule recommended for").innerText());
  await press(page, "Use this rule");
  await treatment(page, "create_draft", "Limit", true).waitFor();
  const text = await policyText(page);
  assert(text.startsWith(policy), text);
  assert.deepEqual(parse(text).tools, { list_mail: { rate_limit: "3/hour" }, create_draft: rule });
});

test("a long catalogue goes on, and is searched by part of a name and by tool", async (t) => {
  const lists = Array.from({ length: 44 }, (_, at) => [
    `lists/s${at}.json`,
    [{ name: `get_${at}` }],
  ]);
  const files = await workspace(t, {
    ...Object.fromEntries(lists),
    "lists/github.json": [{ name: "get_issue" }],
    "lists/github-enterprise.json": [{ name: "merge_pull_request" }],
  });
  await files.toolweir("scan", "lists", "--out", "catalogue");
  const page = await open(t);
  await goTo(page, "Tools");
  const chooser = page.waitForEvent("filechooser");
  await press(page, "Open a catalogue");
  await (await chooser).setFiles(files.path("catalogue"));
  const servers = page.locator(".servers button");
  await press(page, "Show more");
  await servers.nth(45).waitFor();

  await page.getByLabel("Find a server").fill("github");
  await page.getByText("2 servers", { exact: true }).waitFor();
  assert.deepEqual(await servers.allInnerTexts(), ["github", "github-enterprise"]);
  await page.getByLabel("Find a server").fill("merge_pull");
  await page.getByText("1 server", { exact: true }).waitFor();
  await page.getByLabel("Find a tool").fill("quote");
  await press(page, "github-enterprise");
  await page.getByRole("row", { name: "merge_pull_request" }).waitFor();
  assert.equal(await page.getByLabel("Find a tool").inputValue(), "");
});

test("a list is read from an event stream", async (t) => {
  const page = await open(t);
  await goTo(page, "Tools");
  await user.pasteTools(
    page,
    `event: message\ndata: {"jsonrpc":"2.0","id":1,"result":${MAIL}}\n\n`,
  );
  await page.getByRole("row", { name: "delete_mail" }).waitFor();
});

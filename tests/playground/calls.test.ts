// Writing a policy, and trying calls on it.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { fromRoot } from "../support/paths.ts";
import { expectVerdict, fragmentOf, messageOf } from "./site.ts";
import { open, openExample, policyText, press, write } from "./support.ts";

test("the verdict follows the form, with its rule, its values and the agent's reply", async (t) => {
  const page = await open(t);
  await expectVerdict(page, "approve", "got 6375");

  await page.getByLabel("quantity").fill("10");
  await expectVerdict(page, "allow", "got 425");
  await page.getByRole("combobox", { name: "type" }).selectOption("market");
  await expectVerdict(page, "deny", 'got the string "market"');
  await page.locator(".deciding.deny", { hasText: "Limit orders only." }).waitFor();
  assert.equal(await page.locator(".deciding").count(), 3);
  const reply = JSON.parse(await page.getByLabel("The agent’s reply").innerText());
  assert.equal(reply.result._meta["toolweir/decision"], "deny");
  assert.match(reply.result.content[0].text, /Limit orders only/);

  await page.getByRole("combobox", { name: "Tool" }).selectOption("get_quote");
  await expectVerdict(page, "allow", "/tools/get_quote");
  assert.equal(await page.getByLabel("symbol").inputValue(), "ACME");
});

test("raw JSON-RPC and the form are one message, and neither rounds a number", async (t) => {
  const conditions = "[{path: args.n, op: eq, value: 5}]";
  const policy = `version: 1\ndefault: deny\ntools: {read: {require: [{conditions: ${conditions}}]}}`;
  const page = await open(t, fragmentOf({ policy }));
  await expectVerdict(page, "deny");
  // With no schema, the form offers the arguments that the rules look at.
  await page.getByLabel("n", { exact: true }).fill("5");
  await expectVerdict(page, "allow");
  await page.getByLabel("n", { exact: true }).fill("5.00000000000000000001");
  await expectVerdict(page, "deny", "5.00000000000000000001");

  await press(page, "JSON-RPC");
  assert.match(await page.getByLabel("JSON-RPC message").innerText(), /"n": 5\.0{19}1/);
  await write(page, '{"jsonrpc": "2.0", "id": 1, "meth', "JSON-RPC message");
  await expectVerdict(page, "refuse", "-32700");
  await press(page, "Form");
  await page.getByText("not a call that a form can show").waitFor();
});

test("diagnostics stand at their place, after any characters, in JSON and in YAML", async (t) => {
  const page = await open(t);
  await write(page, '// 잔고 😀\n{"version": "1", "default": "deny", "tols": {}}');
  await page.locator(".cm-lintRange-error", { hasText: /^"tols"$/ }).waitFor();
  assert.match(await page.locator(".problems").innerText(), /line 2[\s\S]*tools/);
  assert.equal(await page.locator("[data-decision]").count(), 0);

  await write(page, '{"version": "1", "default": ');
  await page.getByRole("button", { name: "error at line 1" }).waitFor();
  await page.getByText("The policy does not load").waitFor();

  // Only the lints know that the server has no such tool.
  await write(page, "version: 1\ndefault: allow\ntools:\n  get_qoute: { action: deny }\n");
  await expectVerdict(page, "allow");
  await page.locator(".cm-lintRange-warning", { hasText: "get_qoute" }).first().waitFor();
});

test("keys, operators, tools and arguments are completed, in YAML and in JSON", async (t) => {
  const page = await open(t);
  await expectVerdict(page, "approve");
  async function complete(typed: string, option: string) {
    await page.keyboard.type(typed);
    await page.locator(".cm-tooltip-autocomplete").getByText(option, { exact: true }).click();
  }
  await write(page, "version: 1\ndefault: deny\ntools:\n  ");
  await complete("pl", "place_order");
  await page.keyboard.insertText("\n    ");
  await complete("den", "deny_if");
  await page.keyboard.insertText("\n    - conditions:\n      - { path: ");
  await complete("args.q", "args.quantity");
  await complete(", op: g", "gte");
  await page.keyboard.insertText(", value: 150 }");
  await expectVerdict(page, "deny", "/tools/place_order/deny_if/0");

  await write(page, '{"version": 1, ');
  await complete('"def', "default");
  await complete("al", "allow");
  await page.keyboard.insertText("}");
  assert.equal(await policyText(page), '{"version": 1, "default": "allow"}');
});

test("a limit runs out, shows on its gauge, and frees as the clock moves", async (t) => {
  const page = await open(t);
  await openExample(page, "backtest");
  await press(page, "Clear");
  await press(page, "Send 20 times");
  await expectVerdict(page, "deny", "/tools/run_backtest/rate_limit");
  const runs = await page.locator(".steps .badge").allInnerTexts();
  assert.deepEqual(runs, ["Allowed × 10", "Denied × 10"]);
  assert.match(await page.getByLabel("Quotas").innerText(), /10 of 10/);

  await press(page, "Allowed × 10");
  await expectVerdict(page, "allow", "sent as step 1");
  await press(page, "+1 s");
  await expectVerdict(page, "deny");
  await page.getByLabel("Time since the last step").press("End");
  await expectVerdict(page, "allow");
  assert.equal(await page.getByLabel("Quotas").count(), 0);

  await write(page, "version: 1\ndefault: deny\ntools: {run_backtest: {rate_limit: 3/day}}");
  await page.getByRole("button", { name: "Denied × 17" }).waitFor();
});

test("an approval lets one call through, and a refusal denies it", async (t) => {
  const page = await open(t);
  await press(page, "Approve");
  await expectVerdict(page, "allow");
  await press(page, "Send");
  await page.getByLabel("Quotas").getByText("14,875 of 20,000").waitFor();
  await press(page, "+1 d");
  await press(page, "+1 h");
  await expectVerdict(page, "approve");

  for (const quantity of ["118", "119"]) {
    await page.getByLabel("quantity").fill(quantity);
    await press(page, "Send");
  }
  await page.locator(".request", { hasText: "119" }).waitFor();
  await page.locator(".request", { hasText: "118" }).getByText("Refuse").click();
  await expectVerdict(page, "deny");
  assert.match(await page.locator(".request").innerText(), /119/);
});

test("a caller's claims and history count, and a result is masked", async (t) => {
  const page = await open(t);
  await openExample(page, "research");
  await expectVerdict(page, "allow", "for the raw data");
  assert.doesNotMatch(await page.getByLabel("The agent’s reply").innerText(), /grace@/);
  await press(page, "Send");

  await page.getByText("Caller and server’s result").click();
  await page.getByLabel("Caller’s claims").fill('{"team": "sales"}');
  await expectVerdict(page, "deny", 'got the string "sales"');
  await page.getByLabel("Caller’s claims").fill('{"team": ');
  await page.getByText("This must be a JSON object.").waitFor();

  await press(page, "Fetch a page");
  await expectVerdict(page, "deny", "/tools/fetch_page/not_after/0");
  await page.getByLabel("Caller id").fill("grace");
  await expectVerdict(page, "allow");
});

test("each example's calls are decided as their titles promise", async (t) => {
  const page = await open(t);
  for (const [example, samples] of Object.entries({
    budget: { "Small order": "allow", Withdrawal: "deny", "Large order": "approve" },
    research: { "Look-alike site": "deny", "Fetch a page": "allow", "Send an email": "deny" },
    backtest: { "Thirty years": "deny", "Five years": "allow", Delete: "deny" },
    filesystem: { Read: "allow", Secrets: "deny", Delete: "approve", "Climb out": "deny" },
    shell: { Build: "allow", Push: "approve", "Chained command": "deny" },
  })) {
    await openExample(page, example);
    for (const [title, decision] of Object.entries(samples)) {
      await press(page, title);
      await expectVerdict(page, decision);
    }
  }
});

test("the decision scenarios come out as they do on the core", async (t) => {
  const page = await open(t);
  const lines = readFileSync(fromRoot("tests/scenarios/decisions.jsonl"), "utf8")
    .trim()
    .split("\n");
  for (const [index, line] of lines.entries()) {
    const { case: name, policy, messages } = JSON.parse(line);
    const steps = messages.map(({ body }) => ({
      kind: "send",
      message: messageOf(body),
      times: 1,
    }));
    // The verdict names this call once the engine has played this case, and not before.
    const message = messageOf(`{"jsonrpc":"2.0","id":"case-${index}.","method":7}`);
    const fragment = fragmentOf({ policy: JSON.stringify(policy), steps, message });
    await page.evaluate((hash) => location.assign(hash), fragment);
    await expectVerdict(page, "refuse", `case-${index}.`);
    const decisions = await page
      .locator(".steps .badge")
      .evaluateAll((badges) => badges.map((badge) => badge.classList[1]));
    assert.deepEqual(
      decisions,
      messages.map(({ expect }) => expect),
      name,
    );
  }
});

test("the desk example shows what is remembered, and follows the time that is set", async (t) => {
  const page = await open(t);
  await openExample(page, "A whole trading desk");
  await expectVerdict(page, "deny", "would add 8500");
  const notes = page.getByRole("list", { name: "Remembered" });
  assert.match(
    await notes.innerText(),
    /my_orders\["7"\]\s+true\s+memory\.quote\["ACME"\]\s+42\.5/,
  );
  assert.match(await page.getByRole("list", { name: "Quotas" }).innerText(), /exposure for acme/);

  const time = page.getByLabel("Date and time, in UTC");
  await time.fill("2026-01-05T15:02");
  await expectVerdict(page, "deny", "noted by a call of get_quote");
  assert.doesNotMatch(await notes.innerText(), /quote/);
  await time.fill("2026-01-10T15:00");
  await page.reload();
  await expectVerdict(page, "deny", "next opens on Monday 2026-01-12 09:30");
});

// A decision is for the call that it names, and the page says only what happened.

import assert from "node:assert/strict";
import { test } from "node:test";
import type { Page } from "playwright-core";
import { PHONE } from "../support/browser.ts";
import { workspace } from "../support/cli.ts";
import { eventually } from "../support/process.ts";
import { callOf, expectVerdict, fragmentOf, messageOf } from "./site.ts";
import { goTo, open, policyText, press, save, share, treatment, write } from "./support.ts";

const policyOf = (tools: string, more = "") =>
  `version: 1\ndefault: deny\n${more}tools: {${tools}}`;
const message = messageOf(callOf("buy"));

async function sendOrders(page: Page, quantities: string[]) {
  await press(page, "Clear");
  for (const quantity of quantities) {
    await page.getByLabel("quantity").fill(quantity);
    await press(page, "Send");
  }
}

function expectWaiting(page: Page, quantities: string[]) {
  return eventually(`${quantities} to wait`, async () => {
    const cards = await page.locator(".request").allInnerTexts();
    return String(cards.map((card) => /quantity: (\d+)/.exec(card)?.[1])) === String(quantities);
  });
}

function approveButton(page: Page, quantity: string) {
  const card = page.locator(".request", { hasText: `quantity: ${quantity}` });
  return card.getByRole("button", { name: "Approve" });
}

test("Approve is for its own call, through an edit of the policy and in a test file", async (t) => {
  const page = await open(t);
  await sendOrders(page, ["250", "120", "40"]);
  await expectWaiting(page, ["250", "120"]);
  await approveButton(page, "250").click();
  await expectWaiting(page, ["120"]);

  await write(page, (await policyText(page)).replace("value: 5000", "value: 1000"));
  await expectWaiting(page, ["120", "40"]);
  await press(page, "Send");
  await expectVerdict(page, "allow", "got 10625");

  const file = (await save(page, "Save as test")).toString();
  const decision = JSON.parse(file).tests[0].steps.find((step) => step.person);
  assert.deepEqual([decision.call, decision.args.quantity], ["place_order", 250]);
  const { toolweir } = await workspace(t, { "policy.test.json": file });
  assert.equal((await toolweir("test", "policy.test.json")).status, 0);
});

test("a double click approves one call", async (t) => {
  const page = await open(t);
  await sendOrders(page, ["250", "120", "130"]);
  await expectWaiting(page, ["250", "120", "130"]);
  await approveButton(page, "250").dblclick({ delay: 100 });
  await expectWaiting(page, ["120", "130"]);
  assert.equal(await page.locator(".steps .person").count(), 1);
});

test("waiting calls come in order, with their callers and a whole reason", async (t) => {
  const callers = ["zoe", "ada", "max", "bea"];
  const steps = callers.map((caller) => ({
    kind: "send",
    message: { ...message, caller },
    times: 1,
  }));
  const policy = policyOf("buy: {action: require_approval}");
  const page = await open(t, fragmentOf({ policy, steps, message }));
  await expectVerdict(page, "approve", "asks a person about every call of this tool");
  const cards = await page.locator(".request").allInnerTexts();
  assert.deepEqual(
    cards.map((card) => /from (\w+)/.exec(card)?.[1]),
    callers,
  );
});

test("the verdict is that of the call just sent, in a link too", async (t) => {
  const page = await open(t, fragmentOf({ policy: policyOf("buy: {rate_limit: 1/day}"), message }));
  await press(page, "Send");
  await expectVerdict(page, "allow", "sent as step 1");
  await expectVerdict(await open(t, await share(page)), "allow", "sent as step 1");
  await press(page, "If sent next");
  await expectVerdict(page, "deny", "if sent next");
});

test("shadow mode does not look enforced", async (t) => {
  const policy = policyOf("buy: {action: deny}", "mode: shadow\n");
  const page = await open(t, fragmentOf({ policy, message, tools: '[{"name":"buy"}]' }));
  await press(page, "Send");
  await expectVerdict(page, "allow", "Shadow mode only records this");
  assert.equal(await page.locator(".steps .badge").innerText(), "Allowed, would deny");
  await goTo(page, "Tools");
  await treatment(page, "buy", "Deny", true).waitFor();
  await page.getByRole("row", { name: "buy" }).getByText("not enforced").waitFor();
});

const AFTER_QUOTE = "quote: {}, buy: {only_after: [{tools: [quote], within: 1m}]}";
for (const [change, [earlier, policy]] of Object.entries({
  "a new only_after": [policyOf("quote: {}, buy: {}"), policyOf(AFTER_QUOTE)],
  "a tool that only_after now lets through": [policyOf("quote: {}"), policyOf(AFTER_QUOTE)],
  "shadow mode": [
    policyOf("buy: {action: deny}"),
    policyOf("buy: {action: deny}", "mode: shadow\n"),
  ],
  "a lower limit": [policyOf("buy: {rate_limit: 9/day}"), policyOf("buy: {rate_limit: 3/day}")],
  "a higher limit": [policyOf("buy: {rate_limit: 3/day}"), policyOf("buy: {rate_limit: 9/day}")],
})) {
  test(`Run gives what Compare said of ${change}`, async (t) => {
    const page = await open(t, fragmentOf({ earlier, policy, message }));
    await goTo(page, "Compare");
    const row = page.locator(".changes > li", { has: page.getByText("buy", { exact: true }) });
    const example = row.locator(".witness").first();
    await example.waitFor();
    const [old, now] = await example.locator(".badge").allInnerTexts();
    assert.notEqual(old, now);
    await example.getByRole("button", { name: "Run" }).click();
    const verdict = page.getByLabel("Verdict").filter({ hasText: "apart from the timeline" });
    assert.equal(await verdict.getByRole("heading", { level: 2 }).innerText(), now);
  });
}

test("on a phone, Send shows its verdict, and nothing is covered or clipped", async (t) => {
  const page = await open(t, "", PHONE);
  const examples = page.getByRole("button", { name: "Examples" });
  assert(await examples.evaluate((it) => it.scrollWidth <= it.clientWidth));

  await page.getByRole("button", { name: "Send", exact: true }).tap();
  const { y, height } = await page.getByText("Sent as step 4", { exact: true }).boundingBox();
  assert(y >= 0 && y + height <= PHONE.viewport.height);

  await page.getByRole("button", { name: "Clear" }).tap();
  await page.evaluate(() => scrollTo(0, document.body.scrollHeight));
  const notice = await page.locator(".notice").boundingBox();
  const clock = await page.locator(".clock").boundingBox();
  assert(notice.y >= clock.y + clock.height || notice.y + notice.height <= clock.y);
});

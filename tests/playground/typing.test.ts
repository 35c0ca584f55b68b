// Typing a policy key by key, in Chromium and in Firefox.

import assert from "node:assert/strict";
import { after, describe, test } from "node:test";
import type { Page } from "playwright-core";
import { DESKTOP, launchFirefox } from "../support/browser.ts";
import { expectVerdict } from "./site.ts";
import { browser, goTo, open, press } from "./support.ts";

const firefox = await launchFirefox();
after(() => firefox.close());

const GOOD = `version: 1
default: deny
tools:
  buy:
    rate_limit: 10/minute
    deny_if:
      - conditions:
          - path: args.n
            op: gt
            value: 5
    limits:
      - counter: spend
        window: day
        max: 9
        increment_from: [args.quantity, args.price]`;

/** The right text, a slip in its place, the line of the error, and words of its hint. */
const SLIPS = [
  ["default: deny", "default deny", 2, "as in default:"],
  ["rate_limit: 10", "rate_limit:10", 5, "no space after it"],
  ["    deny_if", "   deny_if", 6, "with 4 spaces, not 3"],
  [GOOD.slice(GOOD.indexOf("  buy")), "  - buy", 4, 'as in "buy": {}'],
  ["op: gt", "op: >", 9, 'did you mean "gt"?'],
  ["default: deny", "default:\u00a0deny", 2, "no-break space"],
  [
    "[args.quantity, args.price]",
    "args.quantity * args.price",
    15,
    '["args.quantity", "args.price"]',
  ],
];

async function textOf(page: Page): Promise<string> {
  return (await page.locator(".policy .cm-line").allTextContents()).join("\n");
}

/** Firefox's driver puts text in without taking a selection out, so a key does that first. */
async function paste(page: Page, text: string) {
  await page.getByLabel("Policy text", { exact: true }).press("ControlOrMeta+a");
  await page.keyboard.press("Backspace");
  await page.keyboard.insertText(text);
}

/** Types as a person does, who is slow enough for completions to appear before each Enter. */
async function typeLines(page: Page, ...lines: string[]) {
  for (const line of lines) {
    await page.keyboard.type(line);
    await page.waitForTimeout(300);
    await page.keyboard.press("Enter");
  }
}

for (const [name, using] of Object.entries({ Chromium: browser, Firefox: firefox })) {
  describe(name, () => {
    test("a policy is typed from nothing, tried and exported, and is there after a reload", async (t) => {
      const page = await open(t, "", DESKTOP, using);
      await press(page, "New");
      await page.getByText("No policy yet").waitFor();
      await page.getByLabel("Policy text", { exact: true }).click();
      await typeLines(page, "version: 1", "default: deny", "tools:", "search:");
      await page.keyboard.type("rate_limit: 1/day");
      const typed = "version: 1\ndefault: deny\ntools:\n  search:\n    rate_limit: 1/day";
      assert.equal(await textOf(page), typed);
      // It is not checked against the tools of the example that was open before.
      await page.getByText("Valid", { exact: true }).waitFor();

      await page.getByRole("combobox", { name: "Tool" }).selectOption("search");
      await press(page, "Send");
      await expectVerdict(page, "allow", "sent as step 1");
      await press(page, "Send");
      await expectVerdict(page, "deny", "/tools/search/rate_limit");
      await goTo(page, "Deploy");
      await page.getByLabel("The text of src/config.json").getByText("1/day").waitFor();

      await page.reload();
      await goTo(page, "Try calls");
      await expectVerdict(page, "deny", "sent as step 2");
      assert.equal(await textOf(page), typed);
    });

    test("Enter never takes a completion, and Tab does", async (t) => {
      const page = await open(t, "", DESKTOP, using);
      await expectVerdict(page, "approve");
      await paste(page, "hide:");
      await page.keyboard.press("Enter");
      const offer = page.locator(".cm-tooltip-autocomplete").getByText("place_order");
      for (const key of ["Enter", "Tab"]) {
        await page.keyboard.type("- order");
        await offer.waitFor();
        // CodeMirror takes no key for a completion that has only just appeared.
        await page.waitForTimeout(300);
        await page.keyboard.press(key);
      }
      assert.match(await textOf(page), /^hide:\n {2}- order\n {2}- \w+_order$/);
    });

    test("a slip is reported on its line, with the hint that mends it", async (t) => {
      const page = await open(t, "", DESKTOP, using);
      await press(page, "New");
      for (const [good, slip, line, hint] of SLIPS) {
        await paste(page, GOOD.replace(good, slip));
        const problems = page.locator(".problems").filter({ hasText: hint });
        await problems.getByRole("button", { name: `error at line ${line}` }).waitFor();
      }
      await paste(page, "{version: 1, default: deny, tools: {buy: {}}}");
      await page.getByText("Valid", { exact: true }).waitFor();
    });
  });
}

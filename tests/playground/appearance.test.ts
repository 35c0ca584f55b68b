// With SCREENSHOTS set to a folder, this leaves a picture of each view.

import { test } from "node:test";
import { assertUsable, DESKTOP, PHONE } from "../support/browser.ts";
import { eventually } from "../support/process.ts";
import { expectVerdict } from "./site.ts";
import { goTo, open, press } from "./support.ts";

const IS_RULE_IN_VIEW = `(() => {
  const line = [...document.querySelectorAll(".deciding")].at(-1)?.getBoundingClientRect();
  return line?.bottom <= document.querySelector(".policy .editor").getBoundingClientRect().bottom;
})()`;

for (const [name, device] of Object.entries({ desktop: DESKTOP, phone: PHONE })) {
  test(`every view is accessible and fits a ${name}`, async (t) => {
    const page = await open(t, "", device);
    await expectVerdict(page, "approve");
    await eventually("the deciding rule to come into view", () => page.evaluate(IS_RULE_IN_VIEW));
    await assertUsable(page, "playground-try");

    await goTo(page, "Tools");
    await page.getByText("What the agent sees").waitFor();
    await assertUsable(page, "playground-tools");

    await goTo(page, "Compare");
    await page.getByRole("button", { name: "Run" }).first().waitFor();
    await assertUsable(page, "playground-compare");

    await goTo(page, "Deploy");
    await page.getByLabel("The text of wrangler.toml").waitFor();
    await assertUsable(page, "playground-deploy");
  });
}

test("so are errors, the raw message and the link", async (t) => {
  const page = await open(t);
  await press(page, "Market order");
  await press(page, "JSON-RPC");
  await page.getByText("Caller and server’s result").click();
  await expectVerdict(page, "deny");
  await page.getByText("hide", { exact: true }).dblclick();
  await page.keyboard.insertText("hid");
  await page.getByText("1 error").waitFor();
  await assertUsable(page, "playground-errors");
  await press(page, "Share");
  await page.getByRole("dialog").waitFor();
  await assertUsable(page, "playground-share");
});

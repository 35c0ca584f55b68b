import assert from "node:assert/strict";
import type { TestContext } from "node:test";
import { ADMIN_TOKEN } from "../../support/ledger.ts";
import type { Desk } from "./support.ts";

/** It leaves the tab signed in as `admin`. */
export async function testSignIn(t: TestContext, { page, url, open, breakRoute, places }: Desk) {
  const signedInAs = (name: string) => page.locator(".who strong").getByText(name).waitFor();
  const refusal = page.getByRole("alert").getByText("that is not an admin's token.");

  await t.test(
    "a link signs in, and leaves its token in neither the address nor the history",
    async () => {
      await open("#token=wrong");
      await refusal.waitFor();
      assert.equal(page.url(), url);
      await open("#token=test%2Dtoken-vera");
      await signedInAs("vera");
      // In a console that is open already, a link changes only the fragment.
      await page.evaluate(`location.hash = "token=${ADMIN_TOKEN}"`);
      await signedInAs("admin");

      const devtools = await page.context().newCDPSession(page);
      const { entries } = await devtools.send("Page.getNavigationHistory");
      const addresses = new Set(entries.map((entry) => entry.url));
      assert.deepEqual(addresses, new Set(["about:blank", url]));
    },
  );

  await t.test("the form refuses a wrong token, and takes a right one", async () => {
    await page.getByRole("button", { name: "Sign out" }).click();
    await page.getByLabel("Admin token").fill("wrong");
    const before = await places();
    await page.keyboard.press("Enter");
    await refusal.waitFor();
    assert.deepEqual(await places(), before);
    await page.getByLabel("Admin token").fill(ADMIN_TOKEN);
    await page.keyboard.press("Enter");
    await signedInAs("admin");
  });

  await t.test("a reload during an outage asks for no token, and recovers by itself", async () => {
    const mend = await breakRoute("**/api/**");
    await page.reload();
    await page.getByRole("heading", { name: "Reconnecting" }).waitFor();
    assert.equal(await page.getByLabel("Admin token").count(), 0);
    await mend();
    await signedInAs("admin");
  });

  await t.test("large text on a phone keeps the tabs apart", async (t) => {
    const size = page.viewportSize();
    t.after(() => page.setViewportSize(size));
    await page.setViewportSize({ width: 375, height: 760 });
    await page.evaluate("document.documentElement.style.fontSize = '200%'");
    const texts = await page.locator("nav a").evaluateAll((links) =>
      links.map((link) => {
        const range = document.createRange();
        range.selectNodeContents(link);
        return range.getBoundingClientRect().toJSON();
      }),
    );
    assert.equal(texts.length, 4);
    for (const [index, text] of texts.entries()) {
      const before = texts[index - 1];
      const isApart = !before || text.top >= before.bottom || text.left >= before.right + 16;
      assert(isApart && text.left >= 0 && text.right <= 375, JSON.stringify(texts));
    }
  });
}

import assert from "node:assert/strict";
import type { TestContext } from "node:test";
import { assertUsable } from "../../support/browser.ts";
import type { Desk } from "./support.ts";

export async function testUsage(t: TestContext, { page, gateway, open }: Desk) {
  await t.test("a gauge shows the limit in force, before any call has met it", async () => {
    await open("#/usage");
    await page.locator(".gauge.deny").getByText("10,700 of 100").waitFor();
    await assertUsable(page, "console-usage");
    const { stdout } = await gateway.toolweir("usage");
    assert.equal(stdout, "grant ann: spend 10700 of 100 per day\n");
  });
}

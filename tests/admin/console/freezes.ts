import assert from "node:assert/strict";
import type { TestContext } from "node:test";
import { assertUsable } from "../../support/browser.ts";
import { eventually } from "../../support/process.ts";
import type { Desk } from "./support.ts";

export async function testFreezes(t: TestContext, desk: Desk) {
  const { page, gateway, open, button, places } = desk;
  async function freeze(name: string, reason: string) {
    await page.getByLabel("Name").fill(name);
    await page.getByLabel("Reason").fill(reason);
    await button("Freeze").click();
  }

  await t.test("a grant can be frozen while the list of approvals is out of reach", async () => {
    await gateway.api("freeze", { grant: "ann" });
    const mend = await desk.breakRoute("**/api/approvals?*");
    await open("#/freeze");
    await page.getByText("Everyone who can sign in sees the reason, viewers too.").waitFor();
    await freeze("bob", "It loops.");
    await page.getByText("Froze bob, and voided 20 approvals.").waitFor();
    await button("Unfreeze bob").waitFor();
    await mend();
    await eventually(
      "the freeze",
      async () => (await gateway.call("quote", {}, "bob")) === "/freeze",
    );
    await assertUsable(page, "console-freeze");
  });

  await t.test("a second freeze leaves the first one's who, when and why", async () => {
    const [first, before] = [await gateway.api("freezes"), await places()];
    await freeze("bob", "Me too.");
    await page.getByText("admin had frozen it already").waitFor();
    await page.locator("article").getByText("It loops.").waitFor();
    assert.deepEqual([await gateway.api("freezes"), await places()], [first, before]);
  });

  await t.test("a second click on Unfreeze lifts no other freeze", async () => {
    const before = await places();
    const [click, release] = [
      await desk.aimAt(button("Unfreeze ann")),
      await desk.holdBack("unfreeze"),
    ];
    await click();
    await page.getByText("Sending…").waitFor();
    await Promise.all([page.waitForResponse("**/api/freezes"), release()]);
    await page.getByText("This freeze is lifted.").waitFor();
    await click();
    assert.deepEqual(await places(), before);
    const { freezes } = await gateway.api("freezes");
    assert.deepEqual(
      freezes.map(({ grant }) => grant),
      ["bob"],
    );
  });
}

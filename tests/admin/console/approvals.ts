import assert from "node:assert/strict";
import type { TestContext } from "node:test";
import { assertUsable } from "../../support/browser.ts";
import { ADMIN_TOKEN } from "../../support/ledger.ts";
import type { Desk } from "./support.ts";

const ARGUMENTS = {
  note: '<img src=x onerror="alert(1)"><script>alert(2)</script>',
  to: "safe\u202egpj.exe",
};

export async function testApprovals(t: TestContext, desk: Desk) {
  const { page, gateway, open, button, places, poll } = desk;
  const card = (index: number) => page.locator("article").nth(index);
  const badge = (index: number, text: string) =>
    card(index).getByText(text, { exact: true }).waitFor();
  /** Makes a call that must wait, and gives its approval's id. */
  async function ask(tool: string, args = {}, as = "ann") {
    const from = gateway.audit.length;
    assert.equal(await gateway.call(tool, args, as), `/tools/${tool}/action`);
    const isAsked = (line, index) =>
      index >= from && line.tool === tool && line.decision === "approve";
    return (await gateway.waitForAudit(isAsked)).approval;
  }
  const hurried = await ask("hurry");

  await t.test(
    "a webhook's link shows the exact call, which only an approver can approve",
    async () => {
      const link = `#/approvals/${await ask("reset", ARGUMENTS)}`;
      await open("#token=test-token-vera");
      await open(link);
      await page.getByText("Your role lets you look, but not decide.").waitFor();
      assert.equal(await button("Approve").count(), 0);

      await open(`#token=${ADMIN_TOKEN}`);
      await open(link);
      await button("Approve").waitFor();
      const shown = await page.locator("main").innerText();
      assert(shown.includes("<script>alert(2)</script>"), shown);
      assert(/202E/.test(shown) && !shown.includes("\u202e"), shown);
      await assertUsable(page, "console-approval");
      assert.equal(await gateway.call("reset", ARGUMENTS), "/tools/reset/action");

      await button("Approve").press("Enter");
      await badge(0, "Approved");
      assert.equal(await gateway.call("reset", ARGUMENTS), "allow");
      assert.deepEqual(gateway.ran, ["reset"]);
      await poll();
      await page.getByText("It was used: the call was let through.").waitFor();
    },
  );

  await t.test("an approval that expired unused says so", async () => {
    await open(`#/approvals/${hurried}`);
    await page.getByText("It expired unused.").waitFor();
  });

  const deploy = await ask("deploy");
  await ask("reset", { run: 2 });
  await open("#/approvals");
  await card(1).waitFor();
  const before = await places();

  await t.test("Approve shows that it is sent, and further taps on it do nothing", async () => {
    assert.equal(await page.title(), "(2) Approvals · Toolweir");
    const approve = button("Approve", card(0));
    const [tap, release] = [await desk.aimAt(approve), await desk.holdBack("approvals/*/approve")];
    await tap();
    await card(0).getByText("Sending…").waitFor();
    assert.equal(await approve.getAttribute("aria-busy"), "true");
    assert.deepEqual(await places(), before);
    await tap();
    release();
    await badge(0, "Approved");
    await tap();
    assert.deepEqual(await places(), before);
    const { records } = await gateway.api(`audit?approval=${deploy}`);
    assert.equal((await gateway.api(`approvals/${deploy}`)).state, "approved");
    assert(records.filter(({ kind }) => kind === "admin").length <= 1);
  });

  await t.test("an approval that is voided unused says so, and why", async () => {
    assert.equal(await gateway.call("edit"), "allow");
    await poll();
    await card(0).getByText('It was voided unused: its caller then called "edit"').waitFor();
    assert.deepEqual(await places(), before);
  });

  await t.test("a denial can be taken back, and the call then waits again", async () => {
    await card(1)
      .getByLabel("Reason")
      .fill(`Not <now>${", nor later".repeat(40)}`);
    await button("Deny", card(1)).click();
    await card(1).getByText("“Not <now>").waitFor();
    assert.deepEqual(await places(), before);
    await button("Take back", card(1)).click();
    await badge(1, "Waiting");
    await button("Approve", card(1)).click();
    await badge(1, "Approved");
    assert.equal(await gateway.call("reset", { run: 2 }), "allow");
  });

  await t.test("an outage is told, and moves no control", async () => {
    const mend = await desk.breakRoute("**/api/**");
    await poll();
    await page.getByText("This page may be out of date.").waitFor();
    assert.deepEqual(await places(), before);
    await mend();
  });

  await t.test("many calls are shown 20 at a time, and large ones fewer", async () => {
    for (let n = 0; n < 20; n++) await gateway.call("reset", { n }, "bob");
    for (let n = 0; n < 3; n++) await gateway.call("reset", { n, text: "x ".repeat(6_000) });
    await open("#/approvals");
    for (const [more, cards] of [
      ["3 more", 20],
      ["1 more", 22],
    ] as const) {
      await page.getByText(more, { exact: true }).waitFor();
      assert.equal(await page.locator("article").count(), cards);
      await button("Show more").click();
    }
    await card(22).waitFor();
    assert.equal(await button("Show more").count(), 0);
  });
}

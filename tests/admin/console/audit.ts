import assert from "node:assert/strict";
import type { TestContext } from "node:test";
import { assertUsable } from "../../support/browser.ts";
import { eventually } from "../../support/process.ts";
import type { Desk } from "./support.ts";

const HOUR = 3_600_000;

export async function testAudit(t: TestContext, desk: Desk) {
  const { page, gateway, open, button } = desk;
  const rows = page.locator("summary");
  const field = (name: string) => page.getByLabel(name, { exact: true });
  const address = () => Object.fromEntries(new URLSearchParams(page.url().split("?")[1]));
  /** Does something that starts a search, and gives how many rows that shows. */
  async function rowsAfter(act: () => Promise<unknown>) {
    await Promise.all([page.waitForResponse("**/api/audit/head"), act()]);
    await page.locator(".stack[aria-busy=false]").waitFor();
    return rows.count();
  }

  for (let n = 0; n < 55; n++) await gateway.call("quote", { n });
  await gateway.call("<b>sell</b>");
  await gateway.call("buy", { amount: 5 });
  const [denial] = await eventually("the log", async () => {
    const { records } = await gateway.api("audit?limit=100");
    const isWhole = records.filter(({ tool }) => tool === "quote").length === 55;
    const denials = records.filter(({ decision }) => decision === "deny");
    return isWhole && denials.length === 2 && denials.filter(({ tool }) => tool === "buy");
  });
  const time = Date.parse(denial.time);

  await t.test("a denial shows the reason that the agent got, and the counter", async () => {
    assert.equal(await rowsAfter(() => open("#/audit?decision=deny")), 2);
    assert.equal(await page.getByRole("combobox", { name: "Show" }).inputValue(), "deny");
    await page.getByText("<b>sell</b>", { exact: true }).waitFor();
    await rows.getByText(/would add 5 to "spend".*\(spend: 10,700 of 100 per day\)/).waitFor();
    await assertUsable(page, "console-audit");
  });

  await t.test("a link's period is searched, and shown in the browser's zone", async () => {
    const [since, until] = [time, time + 1].map((it) => new Date(it).toISOString());
    assert.equal(await rowsAfter(() => open(`#/audit?since=${since}&until=${until}&tool=buy`)), 1);
    const tuesday = "#/audit?since=2020-01-07T05:00:00Z&until=2020-01-07T06:00:00Z";
    assert.equal(await rowsAfter(() => open(tuesday)), 0);
    assert.equal(await field("From").inputValue(), "2020-01-07T14:00");
    assert.equal(await field("Until").inputValue(), "2020-01-07T15:00");
  });

  await t.test(
    "a period can be typed, a bar filters, and Back returns to each search",
    async () => {
      const inSeoul = (time: number) => new Date(time + 9 * HOUR).toISOString().slice(0, 16);
      await field("From").fill(inSeoul(time - HOUR / 2));
      await field("Until").fill(inSeoul(time + HOUR / 2));
      await field("Tool").fill("buy");
      assert.equal(await rowsAfter(() => page.keyboard.press("Enter")), 2);
      const typed = address();

      await rowsAfter(() => page.locator(".column:has(.deny)").click());
      const minute = time - (time % 60_000);
      const { since, until, tool } = address();
      assert.deepEqual(
        [Date.parse(since), Date.parse(until), tool],
        [minute, minute + 60_000, "buy"],
      );

      assert.equal(await rowsAfter(() => page.goBack()), 2);
      assert.deepEqual(address(), typed);
      assert.equal(await rowsAfter(() => page.goBack()), 0);
      assert.equal(await field("Tool").inputValue(), "");
    },
  );

  await t.test("an approval's id finds all that happened to it", async () => {
    const { records } = await gateway.api("audit?kind=approval&tool=deploy");
    await field("Approval id").fill(` ${records[0].approval} `);
    await rowsAfter(() => page.keyboard.press("Enter"));
    const badges = await rows.locator(".badge").allInnerTexts();
    assert.deepEqual(badges.sort(), ["Admin", "Asked", "Voided"]);
  });

  await t.test("a link that cannot be followed says why, and shows no other search", async () => {
    for (const [query, message] of [
      ["since=tuesday", "“tuesday” is not an RFC 3339 time"],
      ["grnat=ann", "“grnat”, which is not a filter"],
      ["since=1h&until=2h", "the period ends before it starts"],
    ]) {
      await page.evaluate(`location.hash = "#/audit?${query}"`);
      await page.getByRole("alert").getByText(message).waitFor();
      assert.equal(await rows.count(), 0);
    }
  });

  await t.test("Show older goes on from the last row, and its error is in view", async () => {
    assert.equal(await rowsAfter(() => open("#/audit?tool=quote")), 50);
    const mend = await desk.breakRoute(/before=/);
    const before = await desk.places();
    await button("Show older").click();
    const { y, height } = await page.getByText("the ledger failed.").boundingBox();
    assert(y >= 0 && y + height <= page.viewportSize().height, `the error is at ${y}`);
    assert.deepEqual(await desk.places(), before);
    await mend();

    await button("Show older").click();
    await rows.nth(54).waitFor();
    await page.keyboard.press("Enter");
    await page.locator("details").nth(50).getByText("request_id").waitFor();
    assert.equal(await button("Show older").count(), 0);
  });

  await t.test("gaps are told in words, and no badge covers a time", async (t) => {
    // A real gap of unknown size takes a killed gateway and a lease that runs out.
    const time = "2020-12-25T13:48:48Z";
    const records = [
      { seq: 2, kind: "gap", time, lost: null, until: "2020-12-25T13:49:00Z", gateways: ["a1"] },
      { seq: 1, kind: "gap", time, lost: 1200 },
    ];
    await page.route("**/api/audit?*", (route) => route.fulfill({ json: { records, next: null } }));
    t.after(() => page.unrouteAll());
    await page.getByRole("combobox", { name: "Show" }).selectOption("gap");
    await page.getByText("1,200 records lost").waitFor();
    assert.match(
      await rows.locator(".what").first().innerText(),
      /^A gateway stopped. Records from Dec 25, 2020 10:48:48.PM to .* 10:49:00.PM may be missing$/,
    );
    const spill = await rows
      .locator("time")
      .first()
      .evaluate((it) => it.scrollWidth - it.clientWidth);
    assert.equal(spill, 0);
    await assertUsable(page, "console-gaps");
  });
}

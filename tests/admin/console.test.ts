// The console in Chromium, as each host serves it.

import assert from "node:assert/strict";
import { readFile } from "node:fs/promises";
import { after, test } from "node:test";
import { buildConsole } from "../../web/console/build.ts";
import { assertUsable, DESKTOP, launchBrowser, openTab, PHONE } from "../support/browser.ts";
import { ADMIN_TOKEN } from "../support/ledger.ts";
import { fromRoot } from "../support/paths.ts";
import { eventually } from "../support/process.ts";
import { RUNTIMES, startGateway } from "./support.ts";

const browser = await launchBrowser();
after(() => browser.close());

const ARGUMENTS = {
  note: '<img src=x onerror="alert(1)"><script>alert(2)</script>',
  to: "safe\u202egpj.exe",
};

async function signIn(url, token, device) {
  const tab = await openTab(browser, device);
  await tab.page.goto(url);
  await tab.page.locator("input[type=password]").fill(token);
  await tab.page.keyboard.press("Enter");
  return tab;
}

for (const [runtime, device] of [
  [RUNTIMES[0], DESKTOP],
  [RUNTIMES[1], PHONE],
]) {
  test(`a person approves a waiting call, reads the log and freezes a grant on ${runtime}`, async (t) => {
    const gateway = await startGateway(t, runtime);
    await gateway.call("buy", { amount: 82.5 });
    await gateway.call("<b>sell</b>");
    await gateway.call("reset", ARGUMENTS);
    const { approval } = await gateway.waitForAudit((line) => line.approval);
    const link = `${gateway.adminUrl}/admin/#/approvals/${approval}`;

    const viewer = await signIn(link, "test-token-vera", device);
    await viewer.page.getByText("Results cannot be recovered.").waitFor();
    assert.equal(await viewer.page.getByRole("button", { name: "Approve" }).count(), 0);

    const { page, problems } = await signIn(link, ADMIN_TOKEN, device);
    const approve = page.getByRole("button", { name: "Approve" });
    await approve.waitFor();
    const shown = await page.locator("main").innerText();
    assert(
      shown.includes("<script>alert(2)</script>") &&
        /202E/i.test(shown) &&
        !shown.includes("\u202e"),
      shown,
    );
    await assertUsable(page, "console-approval");
    assert.equal(
      await gateway.call("reset", ARGUMENTS),
      "/tools/reset/action",
      "opening the link approved",
    );

    await approve.press("Enter");
    await page.getByText("Approved", { exact: true }).waitFor();
    assert.equal(await gateway.call("reset", ARGUMENTS), "allow");
    assert.deepEqual(gateway.ran, ["buy", "reset"]);

    await eventually("the log", async () =>
      (await gateway.toolweir("audit", "export")).stdout.includes("sell"),
    );
    await page.getByRole("link", { name: /Audit/ }).click();
    await page.getByText("<b>sell</b>").first().waitFor();
    await assertUsable(page, "console-audit");
    await page.getByLabel("Tool").fill("buy");
    await page.keyboard.press("Enter");
    await page.getByText("<b>sell</b>").first().waitFor({ state: "detached" });

    await page.getByRole("link", { name: /Usage/ }).click();
    await page.getByText("82.5").waitFor();
    await assertUsable(page, "console-usage");

    await page.getByRole("link", { name: /Freeze/ }).click();
    await page.getByLabel("Name").fill("bob");
    await page.getByRole("button", { name: "Freeze", exact: true }).click();
    await page.getByRole("button", { name: /Unfreeze.*bob/ }).waitFor();
    await assertUsable(page, "console-freeze");
    await eventually(
      "the freeze",
      async () => (await gateway.call("quote", {}, "bob")) === "/freeze",
    );
    assert.deepEqual([...problems, ...viewer.problems], []);
  });
}

test("the console refuses a wrong token, keeps its cards in place and pages through the log", async (t) => {
  const gateway = await startGateway(t, "envoy");
  for (const run of [1, 2]) await gateway.call("reset", { run });
  const { page, problems } = await signIn(`${gateway.adminUrl}/admin/`, "wrong", DESKTOP);
  await page.getByRole("alert").getByText("that is not an admin's token.").waitFor();
  await page.getByLabel("Admin token").fill(ADMIN_TOKEN);
  await page.keyboard.press("Enter");

  const [first, second] = [0, 1].map((index) => page.locator("article").nth(index));
  const place = await second.boundingBox();
  assert.equal(await page.title(), "(2) Approvals · Toolweir");
  await first.getByRole("button", { name: "Approve" }).click();
  await first.getByRole("button", { name: "Take back" }).waitFor();
  assert.equal(await gateway.call("reset", { run: 1 }), "allow");
  await first.getByText("It was approved, and is now spent.").waitFor();
  assert.deepEqual(await second.boundingBox(), place);
  await second.getByLabel("Reason").fill("Not <now>");
  await second.getByRole("button", { name: "Deny" }).click();
  await second.getByText("“Not <now>”").waitFor();

  for (let count = 0; count < 60; count++) await gateway.call("quote", { count });
  await eventually("the log", async () => {
    const { stdout } = await gateway.toolweir("audit", "export");
    return stdout.match(/"quote"/g)?.length === 60;
  });
  await page.goto(`${gateway.adminUrl}/admin/#/audit?tool=quote`);
  await page.getByRole("button", { name: "Show older" }).click();
  await page.locator("summary").nth(59).waitFor();
  await page.keyboard.press("Enter");
  await page.locator("details").nth(50).getByText("request_id").waitFor();
  assert.equal(await page.getByRole("button", { name: "Show older" }).count(), 0);

  // A real gap of unknown size takes a killed gateway and a lease that runs out, so these are made
  // up.
  const time = "2020-01-05T09:00:00Z";
  const records = [
    { seq: 2, kind: "gap", time, lost: null, until: "2020-01-05T09:01:00Z", gateways: ["a1"] },
    { seq: 1, kind: "gap", time, lost: 1200 },
  ];
  await page.route("**/api/audit?*", (route) => route.fulfill({ json: { records, next: null } }));
  await page.getByLabel("Show").selectOption("gap");
  await page.getByText("1,200 records lost").waitFor();
  assert.equal(
    await page.locator("summary .what").first().innerText(),
    "A gateway stopped. Records from 5 Jan 09:00:00 to 5 Jan 09:01:00 may be missing",
  );
  await assertUsable(page, "console-gaps");
  assert.deepEqual(problems, []);
});

test("the committed console is what web/console builds (make console)", async () => {
  for (const [name, text] of await buildConsole()) {
    assert(
      (await readFile(fromRoot("src/admin/console", name), "utf8")) === text,
      `${name} is stale`,
    );
  }
});

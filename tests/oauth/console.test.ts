// Signing in from the console, and by a caller's link, in Chromium.

import assert from "node:assert/strict";
import { after, test } from "node:test";
import { openConsole } from "../admin/console/support.ts";
import { desk, startLive } from "../live/support.ts";
import { assertUsable, DESKTOP, launchBrowser, PHONE } from "../support/browser.ts";
import { HOSTS } from "../support/hosts.ts";
import { ADMIN_TOKEN } from "../support/ledger.ts";
import { eventually } from "../support/process.ts";
import { agent, BY_PERSON, httpTransport, outcome, startGateway } from "./support.ts";
import { CLIENT_SECRET, startWorld } from "./world.ts";

const browser = await launchBrowser();
after(() => browser.close());

async function open(t, gateway, device) {
  const tab = await openConsole(browser, gateway, device);
  t.after(() => tab.page.close());
  await tab.open(`#token=${ADMIN_TOKEN}`);
  return tab;
}

async function logInAtProvider(page, login: string) {
  await page.getByPlaceholder("Enter any login").fill(login);
  await page.getByPlaceholder("and password").fill("any");
  await page.getByRole("button", { name: "Sign-in" }).click();
  await page.getByRole("button", { name: "Continue" }).click();
  await page.getByRole("heading", { name: "Signed in to broker" }).waitFor();
}

async function signIn({ page, button }, login: string) {
  await button("Sign in to broker").press("Enter");
  const opened = page.context().waitForEvent("page");
  await page.getByRole("link", { name: "Continue at" }).press("Enter");
  await logInAtProvider(await opened, login);
  await page.getByText("All callers share one login.").waitFor();
}

for (const host of HOSTS) {
  test(`an admin signs in from the console of ${host}`, async (t) => {
    const world = await startWorld(t);
    const gateway = await startGateway(t, host, world, BY_PERSON);
    const tab = await open(t, gateway, host === "native" ? PHONE : DESKTOP);
    await tab.page.getByRole("link", { name: "An admin must sign in" }).click();
    await signIn(tab, "dana");
    const call = await gateway.connect();
    assert.equal(await call(), "dana");

    await world.revoke();
    await eventually("the lapse", async () => /has lapsed/.test(await outcome(call())));
    await tab.page.getByText("It has lapsed, and an admin must sign in again.").waitFor();
    await assertUsable(tab.page, `logins-${host}`);
    await tab.button("Forget the login of broker").click();
    await tab.page.getByText("It has lapsed").waitFor({ state: "detached" });
    assert.deepEqual(tab.problems, []);
  });
}

test("a caller proves its grant on the page that its link opens", async (t) => {
  const world = await startWorld(t);
  const gateway = await startGateway(t, "envoy", world, { ...BY_PERSON, per_caller: true });
  const { page } = await open(t, gateway, PHONE);
  await page.goto(/sign in at (\S+)/.exec(await outcome(gateway.connect()))[1]);
  await assertUsable(page, "sign-in-form");
  await page.getByLabel("Token of ann").fill("test-token-ann");
  await page.keyboard.press("Enter");
  await logInAtProvider(page, "ann");
  assert.equal(await (await gateway.connect())(), "ann");
});

for (const host of ["worker", "native"]) {
  test(`servers that want OAuth are registered live on ${host}`, async (t) => {
    const world = await startWorld(t);
    const gateway = await startLive(t, host, {
      allow_private_origins: [world.issuer, new URL(world.url).origin],
    });
    const tab = await open(t, gateway, DESKTOP);
    await tab.page.getByLabel("Name").fill("broker");
    await tab.page.getByLabel("URL").fill(world.url);
    await tab.page.getByLabel("Credential").selectOption("authorization_code");
    await tab.button("Add the server").click();
    await tab.button("Make it live").click();
    await signIn(tab, "dana");
    assert.match(
      JSON.stringify(await gateway.admin.api("live/tools", { server: "broker" })),
      /whoami/,
    );

    const oauth = {
      grant: "client_credentials",
      client_id: "gateway",
      client_secret: CLIENT_SECRET,
    };
    await gateway.admin.apply({ ...desk({}), servers: { broker: { url: world.url, oauth } } });
    assert.equal(
      await (await agent(t, httpTransport(`${gateway.url}/broker`, "test-token-ann")))(),
      "gateway",
    );
    const pulled = (await gateway.admin.run("pull")).stdout;
    const [sealed] = /sealed:[\w-]+/.exec(pulled);
    assert(!pulled.includes(CLIENT_SECRET));

    for (const [change, error] of [
      [{ client_secret: sealed, issuer: "https://other.example" }, /sealed for another origin/],
      [{ client_secret: `\${TOOLWEIR_SECRET}` }, /cannot read a/],
      [{ grant: "token_exchange" }, /only by a deployed issuer/],
    ]) {
      const put_server = { name: "broker", url: world.url, oauth: { ...oauth, ...change } };
      assert.match((await gateway.admin.edit({ put_server })).error, error);
    }
  });
}

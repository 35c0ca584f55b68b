// From an empty gateway to a guarded server, in Chromium and with no terminal.

import assert from "node:assert/strict";
import { after, test } from "node:test";
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { McpServer } from "@modelcontextprotocol/server";
import { serveHttp } from "../../examples/brokerage/http.ts";
import { startBrokerage } from "../../examples/brokerage/server.ts";
import { openConsole } from "../admin/console/support.ts";
import { tokenHash } from "../runner/format.ts";
import { assertUsable, DESKTOP, launchBrowser, PHONE } from "../support/browser.ts";
import { ADMIN_TOKEN } from "../support/ledger.ts";
import { desk, startLive } from "./support.ts";

const KEY = "the-brokers-own-key";
const browser = await launchBrowser();
after(() => browser.close());

async function signIn(t, gateway, device, token = ADMIN_TOKEN) {
  const tab = await openConsole(browser, gateway, device);
  const { page, button } = tab;
  t.after(() => page.close());
  await tab.open(`#token=${token}`);
  const dialog = page.getByRole("dialog");
  const press = (control) => control.press("Enter");
  return {
    ...tab,
    dialog,
    /** Works a button with the keyboard. */
    push: (name: string, within = undefined) => press(button(name, within)),
    go: (name: string) => press(page.getByRole("navigation").getByRole("link", { name })),
    async confirm() {
      await press(button("Make it live"));
      await dialog.waitFor({ state: "detached" });
    },
  };
}

/** An official client, set up from the console's snippet. */
async function connect(t, snippet: string) {
  const [{ url, headers }] = Object.values(JSON.parse(snippet).mcpServers);
  const client = new Client({ name: "agent", version: "1" });
  await client.connect(
    new StreamableHTTPClientTransport(new URL(url), { requestInit: { headers } }),
  );
  t.after(() => client.close());
  return async (name: string, args = {}) => {
    const result = await client.callTool({ name, arguments: args });
    return result._meta?.["toolweir/rule"] ?? "allow";
  };
}

for (const [runtime, device] of [
  ["worker", DESKTOP],
  ["native", PHONE],
]) {
  test(`the console of a live config on ${runtime}`, async (t) => {
    const ran = [];
    const broker = await startBrokerage({ token: KEY, onCall: (tool) => ran.push(tool) });
    t.after(broker.close);
    // A test can reach only loopback, which a live server may not be at unless this says so.
    const config = { allow_private_origins: [new URL(broker.url).origin] };
    const gateway = await startLive(t, runtime, config);
    const { page, dialog, push, go, confirm, problems, button } = await signIn(t, gateway, device);
    const snippet = () => page.getByRole("region", { name: "What to give the client" }).innerText();
    const quote = { symbol: "ACME" };
    let call: Awaited<ReturnType<typeof connect>>;

    await t.test("registers a server", async () => {
      await page.getByLabel("Name").fill("broker");
      await page.getByLabel("URL").fill("http://10.0.0.1/mcp");
      await page.getByLabel("Its value").fill(`Bearer ${KEY}`);
      await push("Add the server");
      await dialog.getByText("this is at a private address").waitFor();
      await page.keyboard.press("Escape");
      assert(await button("Add the server").evaluate((it) => it === document.activeElement));
      await page.getByLabel("URL").fill(` ${broker.url} `);
      await assertUsable(page, "live-servers");
      await push("Add the server");
      await confirm();
    });

    await t.test("shows its tools with their risk, and takes the recommended policy", async () => {
      await page
        .getByRole("row")
        .filter({ hasText: /place_buy_order.*Financial/ })
        .waitFor();
      await push("Use the recommended policy");
      const treatments = page.getByRole("group", { name: "Treatment of get_quote" });
      await treatments.getByRole("button", { name: "Deny", pressed: false }).waitFor();
      await assertUsable(page, "live-policy");
      await push("Review the change");
      await confirm();
    });

    await t.test("makes a grant, and watches its first calls arrive", async () => {
      await page.getByLabel("Name").fill("agent");
      await push("Make the grant");
      await dialog.getByText('may now call "broker"').waitFor();
      await confirm();
      await page.getByText("Waiting for its first call").waitFor();
      call = await connect(t, await snippet());
      assert.equal(await call("get_quote", quote), "allow");
      assert.match(
        await call("place_buy_order", { ...quote, quantity: 1, order_type: "market" }),
        /^\/tools\/place_buy_order/,
      );
      assert.deepEqual(ran, ["get_quote"]);
      await page.locator("summary", { hasText: /Denied.*place_buy_order/ }).waitFor();
      await assertUsable(page, "live-grants");
    });

    await t.test("leads from a denied call to the rule that denied it", async () => {
      await go("Audit log");
      await page.getByRole("heading", { name: "Audit log" }).waitFor();
      await page.locator("summary", { hasText: /Denied.*place_buy_order/ }).press("Enter");
      await page.getByRole("link", { name: "See the rule that decided" }).press("Enter");
      assert.match(
        await page.getByRole("region", { name: "The rule's text" }).innerText(),
        /action.*deny/,
      );
    });

    await t.test("shows what an edit does to real calls, and has it hold on the next", async () => {
      await push("Deny", page.getByRole("group", { name: "Treatment of get_quote" }));
      await push("Allow", page.getByRole("group", { name: "Treatment of reset_backtest" }));
      await page
        .getByRole("group", { name: "Treatment of reset_backtest" })
        .getByRole("button", { name: "Allow", pressed: true })
        .waitFor();
      await push("Review the change");
      await dialog.getByText(/1 × get_quote from agent/).waitFor();
      assert.match(
        await dialog.innerText(),
        /Mixed[\s\S]*reset_backtest\s+Looser[\s\S]*get_quote\s+Stricter/,
      );
      await assertUsable(page, "live-review");
      await confirm();
      assert.equal(await call("get_quote", quote), "/tools/get_quote/action");
    });

    await t.test(
      "edits the text, with its errors and its comments, beside another admin",
      async () => {
        await push("Text");
        const text = page.getByLabel("Policy text");
        await text.fill("version: 1\ndefault: deny\ntools:\n  get_quote: { action: alow }\n");
        await page.getByText('did you mean "allow"?').waitFor();
        await assertUsable(page, "live-text");
        const written =
          "# <b>Quotes</b> only\nversion: 1\ndefault: deny\ntools:\n  get_quote: {} # free\n";
        await text.fill(written);
        await gateway.admin.edit({ put_policy: { name: "other", text: "default: deny" } });
        await push("Review the change");
        await push("Compare with the newest version");
        await confirm();
        assert.equal(await call("get_quote", quote), "allow");
        await page.reload();
        await push("Text");
        assert.equal(await text.inputValue(), written);
        assert.deepEqual((await gateway.admin.api("live")).policies, ["broker", "other"]);
      },
    );

    await t.test("rotates a token", async () => {
      await go("Grants");
      await push("New token for agent");
      await confirm();
      const old = call;
      call = await connect(t, await snippet());
      await page
        .getByRole("button", { name: /^Revoke the token/ })
        .first()
        .press("Enter");
      await confirm();
      assert.equal(await call("get_quote", quote), "allow");
      await assert.rejects(old("get_quote", quote), /not that of any grant/);
    });

    await t.test("compares versions, and rolls back", async () => {
      await go("Versions");
      await page.getByText(/the token sha256:\w+ is revoked/).waitFor();
      await assertUsable(page, "live-versions");
      await page
        .getByRole("button", { name: /^Roll back to/ })
        .nth(2)
        .press("Enter");
      await dialog.getByText("stays revoked").waitFor();
      await confirm();
      assert.deepEqual((await gateway.admin.api("live")).grants[0].token_ids, []);
    });

    assert.deepEqual(problems, []);
    assert(!(await page.content()).includes(KEY));
  });
}

test("the console finds any of 1,000 tools and 1,000 grants, and a viewer can only look", async (t) => {
  const names = (prefix) => Array.from({ length: 1_000 }, (_, index) => `${prefix}${index}`);
  const server = await serveHttp(() => {
    const server = new McpServer({ name: "large", version: "1" });
    for (const name of names("get_"))
      server.registerTool(name, { description: "Reads." }, () => ({ content: [] }));
    return server;
  }, {});
  t.after(server.close);
  const config = {
    ...desk(Object.fromEntries(names("get_").map((name) => [name, {}])), names("agent-")),
    admins: { vera: { role: "viewer", token_sha256: tokenHash("vera") } },
  };
  const gateway = await startLive(t, "worker", config, { upstream: server.url });
  const { page, push, go, confirm } = await signIn(t, gateway, DESKTOP);

  await go("Policies");
  await page.getByLabel("Find a tool").fill("get_999");
  await push("Deny", page.getByRole("group", { name: "Treatment of get_999" }));
  await page.getByRole("button", { name: "Deny", pressed: true }).waitFor();
  await push("Review the change");
  await confirm();
  await go("Grants");
  await page.getByText("25 of 1,000 grants").waitFor();
  await page.getByLabel("Find a grant").fill("agent-998");
  await push("Revoke the grant agent-998");
  await confirm();
  const outcomes = [
    await gateway.call("get_999", "agent-1"),
    await gateway.call("get_1", "agent-998"),
  ];
  assert.deepEqual(outcomes, ["/tools/get_999/action", 401]);

  const viewer = await signIn(t, gateway, DESKTOP, "test-token-vera");
  for (const [name, shown] of [
    ["Servers", "Deployed"],
    ["Grants", "agent-0"],
    ["Versions", "History"],
  ]) {
    await viewer.go(name);
    await viewer.page.getByText(shown, { exact: true }).waitFor();
    assert.deepEqual(
      await viewer.page.getByRole("button", { name: /Add|Make|Re|Roll|New/ }).allInnerTexts(),
      [],
    );
  }
  await viewer.go("Policies");
  assert(!(await viewer.page.getByLabel("Policy text").isEditable()));
});

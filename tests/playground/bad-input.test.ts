// Whatever comes in, the page says what is wrong with it or works, and shows it only as text.

import assert from "node:assert/strict";
import { test } from "node:test";
import { gzipSync } from "node:zlib";
import { callOf, expectVerdict, fragmentOf, messageOf } from "./site.ts";
import * as user from "./support.ts";

const { expectNotice, goTo, open, pasteTools, press, write } = user;

const ALLOW = "version: 1\ndefault: allow";

test("a damaged or enormous link is named as such, and changes nothing", async (t) => {
  const good = fragmentOf({ policy: ALLOW });
  const page = await open(t, good.slice(0, -6));
  await expectNotice(page, "This link is damaged");
  await expectVerdict(page, "approve");

  const flipped = good.slice(0, 60) + (good[60] === "A" ? "B" : "A") + good.slice(61);
  const forever = { kind: "send", message: messageOf(callOf("a")), times: 1e9 } as const;
  for (const [fragment, says] of [
    [flipped, "damaged"],
    ["#v1.%%%", "damaged"],
    [`#v1.${gzipSync("[1]").toString("base64url")}`, "damaged"],
    [fragmentOf({ steps: [forever] }), "damaged"],
    ["#v2.abc", "another version"],
    [`#v1.${"A".repeat(1_000_000)}`, "too large"],
    [fragmentOf({ policy: " ".repeat(50 << 20) }), "too large"],
  ] as const) {
    await press(page, "Dismiss");
    await page.evaluate((hash) => location.assign(hash), fragment);
    await expectNotice(page, says);
  }
  await expectVerdict(page, "approve");
});

test("what is not a tool list or a text file is refused with its cause", async (t) => {
  const page = await open(t);
  await goTo(page, "Tools");
  await pasteTools(page, '{"tools": [');
  await expectNotice(page, "not JSON");
  await page.getByLabel("A tools/list result").fill('[{"title": "nameless"}]');
  await press(page, "Load");
  await expectNotice(page, 'tool number 1 has no "name"');
  await user.choose(page, "Open a list", "photo.png", Buffer.from([0x89, 0x50, 0x4e, 0x47]));
  await expectNotice(page, "photo.png");
  await user.choose(page, "Open", "old.yaml", Buffer.from("version: 1\n# café", "latin1"));
  await expectNotice(page, "old.yaml:2");
  await expectNotice(page, "save the file as UTF-8");
  await page.getByRole("heading", { name: "Example broker" }).waitFor();

  await write(page, "[".repeat(5000));
  await page.getByText("The policy has errors").waitFor();
  await page.getByText("1 error").waitFor();
});

test("a list of 5,000 tools is scanned, searched, edited and kept", async (t) => {
  const tools = Array.from({ length: 5000 }, (_, index) => ({
    name: `${["get", "update", "delete", "run"][index % 4]}_thing_${index}`,
    description: `Works on the thing numbered ${index}.`,
    inputSchema: { type: "object", properties: { id: { type: "string" } }, required: ["id"] },
  }));
  const page = await open(t);
  await goTo(page, "Tools");
  await pasteTools(page, JSON.stringify({ tools }));
  await page.getByText("50 of 5,000 tools").waitFor();
  await press(page, "Use the recommended policy");
  await page.getByLabel("Find a tool").fill("thing_4996");
  await page.getByRole("button", { name: "Allow", pressed: true }).waitFor();
  await press(page, "Hide");
  await page.getByText("4,999 of 5,000 tools").waitFor();

  await page.reload();
  await goTo(page, "Tools");
  await page.getByText("4,999 of 5,000 tools").waitFor();
});

test("text from a link or a tool list is never markup, and hides nothing", async (t) => {
  const markup = "<img src=x onerror=alert(1)><i id=made>";
  const name = `${markup}\u202e`;
  const properties = { [markup]: { type: "string", description: markup, enum: [markup] } };
  const list = {
    serverInfo: { name: markup },
    tools: [{ name, description: markup, inputSchema: { properties } }, { name: markup }],
  };
  const rules = { [markup]: { action: "require_approval", reason: markup } };
  const message = { ...messageOf(callOf(markup, { [markup]: markup })), caller: markup };
  const page = await open(
    t,
    fragmentOf({
      policy: JSON.stringify({ version: 1, default: "deny", tools: rules }),
      earlier: ALLOW,
      tools: JSON.stringify(list),
      message,
      steps: [{ kind: "send", message, times: 1 }],
    }),
  );
  await expectVerdict(page, "approve", markup);
  for (const tab of ["Try calls", "Tools", "Compare", "Deploy"]) {
    await goTo(page, tab);
    await page.getByRole("tabpanel").locator("bdi", { hasText: "onerror" }).first().waitFor();
    assert.equal(await page.locator("main img[src=x], #made").count(), 0, tab);
  }
  await goTo(page, "Tools");
  await page.locator(".tool-table .unseen", { hasText: "U+202E" }).first().waitFor();
  await page.getByText("Suspect text in 1 tool").waitFor();
});

test("unreadable storage, full storage and a missing engine each get a message", async (t) => {
  const page = await open(t);
  await page.evaluate(() => localStorage.setItem("toolweir.playground.work", "{"));
  await page.reload();
  await expectNotice(page, "could not be read");
  await expectVerdict(page, "approve");

  await goTo(page, "Tools");
  await pasteTools(page, JSON.stringify([{ name: "big", _meta: { a: "a".repeat(6 << 20) } }]));
  await expectNotice(page, "no room for this tool list");
  await press(page, "Share");
  await page.getByText("The tool list is too large, and is left out").waitFor();

  await page.route("**/*.wasm", (route) => route.fulfill({ status: 404 }));
  await page.reload();
  await page.getByText("The engine could not be loaded (HTTP 404)").waitFor();
});

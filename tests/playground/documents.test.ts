// Nothing that a user wrote is replaced without a way back that survives a reload.

import assert from "node:assert/strict";
import { readFile } from "node:fs/promises";
import { test } from "node:test";
import { callOf, expectVerdict, fragmentOf, messageOf } from "./site.ts";
import * as user from "./support.ts";

const { choose, goTo, open, openDocument, openExample, policyText, press, treat, write } = user;

const MINE = "version: 1\ndefault: deny\ntools:\n  mine: {}\n";
const TOOLS = JSON.stringify([{ name: "buy" }, { name: "wipe" }]);

async function writeMine(page) {
  await press(page, "New");
  await page.getByLabel("Name of the document").fill("Mine");
  await write(page, MINE);
}

test("a policy outlasts examples, the arrow keys in their list, and a reload", async (t) => {
  const page = await open(t);
  await writeMine(page);
  await press(page, "Examples");
  for (const key of ["ArrowDown", "ArrowDown", "Escape"]) await page.keyboard.press(key);
  assert.equal(await policyText(page), MINE);

  await openExample(page, "research");
  await openExample(page, "shell");
  await page.reload();
  assert.notEqual(await policyText(page), MINE);
  await openDocument(page, "Mine");
  assert.equal(await policyText(page), MINE);
});

test("a link in a second tab is a document of its own", async (t) => {
  const page = await open(t);
  await writeMine(page);
  const second = await page.context().newPage();
  await second.goto(user.site.url + fragmentOf({ policy: "version: 1\ndefault: allow" }));
  await expectVerdict(second, "allow");
  await write(second, "version: 1\ndefault: deny");
  await second.reload();
  await expectVerdict(second, "deny");

  await page.reload();
  assert.equal(await policyText(page), MINE);
  await openDocument(page, "Shared link");
  assert.equal(await policyText(page), "version: 1\ndefault: deny");
});

test("Undo goes at the next edit, and History has what was replaced after a reload", async (t) => {
  const page = await open(t, fragmentOf({ policy: MINE, tools: TOOLS }));
  await goTo(page, "Tools");
  await press(page, "Use the recommended policy");
  const undo = page.getByRole("button", { name: "Undo" });
  await undo.waitFor();
  await page.getByLabel("Policy text", { exact: true }).press("ControlOrMeta+End");
  await page.keyboard.type(" ");
  await undo.waitFor({ state: "detached" });
  const edited = await policyText(page);

  for (const expected of [MINE, edited]) {
    await page.reload();
    await press(page, "History");
    await page.getByRole("button", { name: "Restore" }).first().click();
    assert.equal(await policyText(page), expected);
  }
});

test("the table gives a tool back its rate and its reason, also after a reload", async (t) => {
  const policy = `version: 1
default: deny
tools:
  buy:
    rate_limit: 3/hour
  wipe:
    action: deny
    reason: It cannot be undone.
`;
  const page = await open(t, fragmentOf({ policy, tools: TOOLS }));
  await goTo(page, "Tools");
  await treat(page, "buy", "Allow");
  await treat(page, "wipe", "Approve");
  await page.reload();
  await goTo(page, "Tools");
  await treat(page, "buy", "Limit");
  await treat(page, "wipe", "Deny");
  assert.equal(await policyText(page), policy);
});

test("a file is saved under its own name, with its own bytes or line ends", async (t) => {
  const page = await open(t);
  async function saved() {
    const [file] = await Promise.all([page.waitForEvent("download"), press(page, "Save")]);
    return [file.suggestedFilename(), await readFile(await file.path())];
  }
  const text = "# café\r\nversion: 1\r\ndefault: deny\r\n";
  for (const [name, bytes] of [
    ["wide.yml", Buffer.from(`\ufeff${text}`, "utf16le")],
    ["prod.yaml", Buffer.from(text)],
  ]) {
    await choose(page, "Open", name, bytes);
    await page.waitForFunction((name) => document.querySelector("input.name").value === name, name);
    await page.reload();
    assert.deepEqual(await saved(), [name, bytes]);
  }
  await page.getByLabel("Policy text", { exact: true }).press("ControlOrMeta+End");
  await page.keyboard.insertText("# more\n");
  assert.deepEqual(await saved(), ["prod.yaml", Buffer.from(`${text}# more\r\n`)]);
});

test("the work that release 0.1.0 stored opens, with its decision on the call that it meant", async (t) => {
  const page = await open(t);
  const send = (n) => ({ kind: "send", message: messageOf(callOf("buy", { n })), times: 1 });
  const work = {
    example: "",
    policy: "version: 1\ndefault: deny\ntools: {buy: {action: require_approval}}",
    earlier: "",
    message: send(2).message,
    steps: [send(1), send(2), { kind: "person", approves: true }],
  };
  await page.evaluate(
    ([work, tools]) => {
      sessionStorage.clear();
      localStorage.setItem("toolweir.playground.work", work);
      localStorage.setItem("toolweir.playground.tools", tools);
    },
    [JSON.stringify(work), TOOLS],
  );
  await page.reload();
  await expectVerdict(page, "allow");
  assert.equal(await policyText(page), work.policy);
  assert.match(await page.locator(".request").innerText(), /n: 1/);
  await goTo(page, "Tools");
  await user.treatment(page, "wipe", "Deny", true).waitFor();
});

// One browser and one site for a file of tests, and what a user does on the page.

import assert from "node:assert/strict";
import { readFile } from "node:fs/promises";
import { after, type TestContext } from "node:test";
import type { BrowserContextOptions, Page } from "playwright-core";
import { DESKTOP, launchBrowser, openTab } from "../support/browser.ts";
import { servePlayground } from "./site.ts";

export const [browser, site] = await Promise.all([launchBrowser(), servePlayground()]);
after(() => Promise.all([browser.close(), site.close()]));

/** Every test that uses this also checks that the page threw nothing, and sent nothing anywhere. */
export async function open(
  t: TestContext,
  fragment = "",
  options: BrowserContextOptions = DESKTOP,
  using = browser,
): Promise<Page> {
  const { page, problems } = await openTab(using, options);
  page.context().on("request", (request) => {
    const isOwnFile = request.url().startsWith(site.url) && !request.url().includes("?");
    if (!isOwnFile || request.method() !== "GET") problems.push(`a request to ${request.url()}`);
  });
  t.after(async () => {
    await page.context().close();
    assert.deepEqual(problems, []);
  });
  await page.goto(site.url + fragment);
  return page;
}

export function press(page: Page, name: string): Promise<void> {
  return page.getByRole("button", { name, exact: true }).click();
}

export function goTo(page: Page, name: string): Promise<void> {
  return page.getByRole("tab", { name }).click();
}

export async function openExample(page: Page, id: string): Promise<void> {
  await press(page, "Examples");
  await page.getByRole("dialog").getByRole("button", { name: id }).click();
}

export async function openDocument(page: Page, name: string): Promise<void> {
  await press(page, "Documents");
  await page.getByRole("dialog").getByText(name, { exact: true }).click();
}

export function treatment(page: Page, tool: string, name: string, pressed?: true) {
  return page.getByLabel(`Treatment of ${tool}`).getByRole("button", { name, pressed });
}

export async function treat(page: Page, tool: string, name: string) {
  await treatment(page, tool, name).click();
  await treatment(page, tool, name, true).waitFor();
}

/** The fragment of the link that Share makes. */
export async function share(page: Page): Promise<string> {
  await press(page, "Share");
  const link = await page.getByRole("dialog").getByRole("textbox").inputValue();
  await press(page, "Close");
  return new URL(link).hash;
}

/** Replaces all that an editor holds, and leaves the cursor at its end. */
export async function write(page: Page, text: string, editor = "Policy text"): Promise<void> {
  await page.getByLabel(editor, { exact: true }).focus();
  await page.keyboard.press("ControlOrMeta+a");
  await page.keyboard.insertText(text);
}

export async function save(page: Page, button: string): Promise<Buffer> {
  const [download] = await Promise.all([page.waitForEvent("download"), press(page, button)]);
  return readFile(await download.path());
}

/** The editor draws only the lines in view, so the whole text comes by way of its Save button. */
export async function policyText(page: Page): Promise<string> {
  return (await save(page, "Save")).toString();
}

export async function choose(page: Page, button: string, name: string, text: string | Buffer) {
  const chooser = page.waitForEvent("filechooser");
  await page.getByRole("button", { name: button, exact: true }).last().click();
  await (await chooser).setFiles({ name, mimeType: "text/plain", buffer: Buffer.from(text) });
}

export async function pasteTools(page: Page, text: string): Promise<void> {
  await page.getByLabel("A tools/list result").evaluate((area, text) => {
    const clipboardData = new DataTransfer();
    clipboardData.setData("text/plain", text);
    area.dispatchEvent(new ClipboardEvent("paste", { clipboardData, cancelable: true }));
  }, text);
}

export function expectNotice(page: Page, text: string): Promise<void> {
  return page.getByRole("status").getByText(text).waitFor();
}

// The browsers, for the tests of the console and the playground.

import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { mkdir } from "node:fs/promises";
import { delimiter, join } from "node:path";
import axe from "axe-core";
import {
  type Browser,
  type BrowserContextOptions,
  chromium,
  firefox,
  type Page,
} from "playwright-core";

/** Keep in step with `has_chromium` and `has_firefox` in scripts/setup. */
const NAMES = {
  CHROMIUM: ["chromium", "chromium-browser", "google-chrome"],
  FIREFOX: ["firefox", "firefox-esr"],
};
/** It only ends a hang, so it allows for a busy machine. */
const PATIENCE_MS = 60_000;

export const DESKTOP = { viewport: { width: 1280, height: 860 } };
export const PHONE = { viewport: { width: 375, height: 760 }, hasTouch: true, isMobile: true };

/** Starts the browser that CHROMIUM names, or the one on PATH. It can reach only this machine. */
export function launchBrowser(): Promise<Browser> {
  return chromium.launch({
    executablePath: find("CHROMIUM"),
    args: [
      "--disable-gpu",
      "--disable-quic",
      "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost",
    ],
  });
}

/** The same for Firefox, as its makers ship it, which is driven over WebDriver BiDi. */
export function launchFirefox(): Promise<Browser> {
  return firefox.launch({
    channel: "moz-firefox",
    executablePath: find("FIREFOX"),
    firefoxUserPrefs: { "network.dns.disabled": true },
  });
}

function find(variable: keyof typeof NAMES): string {
  const folders = (process.env.PATH ?? "").split(delimiter);
  const onPath = NAMES[variable].flatMap((name) => folders.map((folder) => join(folder, name)));
  const path = process.env[variable] || onPath.find((path) => existsSync(path));
  assert(path, `these tests need ${NAMES[variable][0]} on PATH, or named by ${variable}`);
  return path;
}

export interface Tab {
  page: Page;
  /** Uncaught errors, dialogs, and what the page's CSP blocked. A test expects none. */
  problems: string[];
}

/** A page with storage of its own. */
export async function openTab(
  browser: Browser,
  options: BrowserContextOptions = DESKTOP,
): Promise<Tab> {
  const context = await browser.newContext({ locale: "en-GB", timezoneId: "UTC", ...options });
  const page = await context.newPage();
  page.setDefaultTimeout(PATIENCE_MS);
  const problems: string[] = [];
  page.on("pageerror", (error) => problems.push(error.message));
  page.on("dialog", (dialog) => {
    problems.push(`a dialog opened: ${dialog.message()}`);
    return dialog.dismiss();
  });
  page.on("console", (message) => {
    if (/Content.Security.Policy|Trusted/.test(message.text())) problems.push(message.text());
  });
  return { page, problems };
}

/**
 * Checks the page as it stands, in light and in dark: axe finds no fault, and nothing scrolls
 * sideways. If SCREENSHOTS names a folder, pictures are left there for a person to look at.
 */
export async function assertUsable(page: Page, name: string): Promise<void> {
  await page.evaluate(axe.source);
  const width = page.viewportSize()?.width ?? 0;
  for (const colorScheme of ["light", "dark"] as const) {
    await page.emulateMedia({ colorScheme });
    const folder = process.env.SCREENSHOTS;
    if (folder) {
      await mkdir(folder, { recursive: true });
      const path = join(folder, `${name}-${width}-${colorScheme}.png`);
      await page.screenshot({ path, fullPage: true, caret: "initial" });
    }
    const { violations } = await page.evaluate<axe.AxeResults>(
      "axe.run({ preload: false, resultTypes: ['violations'] })",
    );
    const faults = violations.map(({ help, nodes }) => `${help}: ${nodes.map((n) => n.target)}`);
    assert.deepEqual(faults, [], `${name} in ${colorScheme}`);
  }
  const needed = await page.evaluate<number>("document.documentElement.scrollWidth");
  assert(needed <= width, `${name} is ${needed}px wide in a window of ${width}px`);
}

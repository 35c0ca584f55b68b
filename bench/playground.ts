// usage: node bench/playground.ts [--keys N]
// The playground in dist/, in Chromium: the time from a key going down to the new verdict being
// laid out, with a policy of 200 tools; and the size of its files.

import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { cpus } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { parseArgs } from "node:util";
import { gzipSync } from "node:zlib";
import type { Page } from "playwright-core";
import { parse, stringify } from "yaml";
import {
  callOf,
  expectVerdict,
  fragmentOf,
  messageOf,
  servePlayground,
} from "../tests/playground/site.ts";
import { launchBrowser, openTab } from "../tests/support/browser.ts";
import { fromRoot } from "../tests/support/paths.ts";

const TOOLS = 200;
const TARGET_MS = 16;
const TARGET_KIB = 1200;
const WARM_UP_KEYS = 20;
/** The time between keys, as for a fast typist. */
const PAUSE_MS = 100;

/** Sets `timed` to a promise of the milliseconds from the next key to a different decision. */
const TIME_NEXT_KEY = `void (window.timed = new Promise((resolve) => {
  const verdict = document.querySelector("[data-decision]");
  let start;
  addEventListener("keydown", (key) => { start = key.timeStamp; }, { once: true, capture: true });
  new MutationObserver((_, observer) => {
    observer.disconnect();
    verdict.getBoundingClientRect();
    resolve(performance.now() - start);
  }).observe(verdict, { attributeFilter: ["data-decision"] });
}))`;

const { values } = parseArgs({ options: { keys: { type: "string", default: "100" } } });
const keys = Number(values.keys);
assert(Number.isInteger(keys) && keys > 0, "--keys must be a whole number above zero");

const size = gzippedKibibytes(fromRoot("dist/playground"));
const [browser, site] = await Promise.all([launchBrowser(), servePlayground()]);
try {
  console.log(`Playground; Chromium ${browser.version()}; ${cpus().length} × ${cpus()[0]?.model}`);
  console.log(`Keystroke to verdict with ${TOOLS} tools, ${keys} keys (target: ${TARGET_MS} ms)`);
  const yaml = policy();
  await measure("in a YAML policy", yaml, afterThreshold);
  await measure("in a JSON policy", JSON.stringify(parse(yaml), null, 2), afterThreshold);
  await measure("in the call", yaml, afterAmount);
} finally {
  await Promise.all([browser.close(), site.close()]);
}
console.log(`Gzipped size: ${size} KiB (target: ${TARGET_KIB})`);

/** Every tool has a rule: a condition, a rate, a pattern or a denial, in turn. */
function policy(): string {
  const when = (path: string, op: string, value: unknown) => [
    { conditions: [{ path, op, value }], on_deny: "That is not allowed here." },
  ];
  const tools = Array.from({ length: TOOLS }, (_, at) => [
    `tool_${at}`,
    [
      { deny_if: when("args.amount", "gt", 777 + at) },
      { rate_limit: `${at}/minute` },
      { require: when("args.branch", "regex", `^team-${at}/[a-z0-9-]+$`) },
      { action: "deny", reason: "It cannot be undone." },
    ][at % 4],
  ]);
  return stringify({ version: "1", default: "deny", tools: Object.fromEntries(tools) });
}

/** The call's amount is 1000 and the threshold 777, so one digit of either turns the verdict. */
async function afterThreshold(page: Page): Promise<string[]> {
  await page.locator(".policy .cm-line", { hasText: "777" }).click();
  await page.keyboard.press("End");
  return ["0", "Backspace"];
}

async function afterAmount(page: Page): Promise<string[]> {
  await page.getByLabel("amount").press("End");
  return ["Backspace", "0"];
}

/** `place` puts the cursor, and gives two keys: one allows the call, and the other undoes that. */
async function measure(title: string, policy: string, place: (page: Page) => Promise<string[]>) {
  const { page, problems } = await openTab(browser);
  const message = messageOf(callOf("tool_0", { amount: 1000 }));
  await page.goto(site.url + fragmentOf({ policy, message }));
  await expectVerdict(page, "deny", "/tools/tool_0/deny_if/0");
  const pair = await place(page);

  const times: number[] = [];
  for (let count = 0; count < WARM_UP_KEYS + keys; count++) {
    await page.evaluate(TIME_NEXT_KEY);
    await page.keyboard.press(String(pair[count % 2]));
    await sleep(PAUSE_MS);
    times.push(await page.evaluate<number>("timed"));
  }
  await page.close();
  assert.deepEqual(problems, []);

  const sorted = times.slice(WARM_UP_KEYS).sort((a, b) => a - b);
  const at = (share: number) => sorted[Math.floor(share * sorted.length)]?.toFixed(1);
  console.log(`  ${title.padEnd(16)}  median ${at(0.5)} ms, 95th percentile ${at(0.95)} ms`);
}

function gzippedKibibytes(folder: string): number {
  const sizes = readdirSync(folder, { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile())
    .map((file) => gzipSync(readFileSync(join(file.parentPath, file.name))).length);
  return Math.ceil(sizes.reduce((sum, size) => sum + size, 0) / 1024);
}

// The console in Chromium, as each host serves it. The parts in console/ share one gateway.

import assert from "node:assert/strict";
import { readFile } from "node:fs/promises";
import { after, test } from "node:test";
import { buildConsole } from "../../web/console/build.ts";
import { scratchPath } from "../ledger/support.ts";
import { DESKTOP, launchBrowser, PHONE } from "../support/browser.ts";
import { fromRoot } from "../support/paths.ts";
import { testApprovals } from "./console/approvals.ts";
import { testAudit } from "./console/audit.ts";
import { testFreezes } from "./console/freezes.ts";
import { testSignIn } from "./console/sign-in.ts";
import { openConsole } from "./console/support.ts";
import { testUsage } from "./console/usage.ts";
import { CONFIG, RUNTIMES, startGateway } from "./support.ts";

const browser = await launchBrowser();
after(() => browser.close());

/** A gateway on which ann spent 10,700 before her limit was lowered to 100. */
async function startAfterSpending(t, runtime) {
  const state = scratchPath(runtime);
  const config = structuredClone(CONFIG);
  config.policies.desk.tools.buy.limits[0].max = 50_000;
  const earlier = await startGateway(t, runtime, { state, config });
  assert.equal(await earlier.call("buy", { amount: 10_700 }), "allow");
  await earlier.stop();
  return startGateway(t, runtime, { state });
}

for (const [runtime, device] of [
  [RUNTIMES[0], DESKTOP],
  [RUNTIMES[1], PHONE],
]) {
  test(`the console on ${runtime}`, async (t) => {
    const gateway = await startAfterSpending(t, runtime);
    const desk = await openConsole(browser, gateway, device);
    t.after(() => desk.page.close());
    for (const part of [testSignIn, testUsage, testApprovals, testAudit, testFreezes]) {
      await part(t, desk);
    }
    assert.deepEqual(desk.problems, []);
  });
}

test("the committed console is what web/console builds (make console)", async () => {
  for (const [name, text] of await buildConsole()) {
    assert(
      (await readFile(fromRoot("src/admin/console", name), "utf8")) === text,
      `${name} is stale`,
    );
  }
});

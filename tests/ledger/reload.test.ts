// The ledger takes up a changed --config while it runs.

import assert from "node:assert/strict";
import { rename, rm, symlink } from "node:fs/promises";
import { describe, type TestContext, test } from "node:test";
import { tokenHash } from "../runner/format.ts";
import { workspace } from "../support/cli.ts";
import type { Ledger } from "../support/ledger.ts";
import { eventually } from "../support/process.ts";
import { adminApi, ledgerOn, metric, newDatabase, requestApproval } from "./support.ts";

const POLICY = { version: "1", default: "deny" };

/** A config whose one approver has the token of this name. */
function configWith(token: string, policy: object | string = POLICY) {
  return {
    version: "1",
    servers: { broker: { url: "http://127.0.0.1:1/mcp" } },
    policies: { desk: policy },
    grants: { bot: { policy: "desk", token_sha256: tokenHash("bot") } },
    admins: { dana: { role: "approver", token_sha256: tokenHash(token) } },
  };
}

const start = async (t: TestContext, config: string) =>
  ledgerOn(t, await newDatabase("SQLite"), { config });

const works = async (ledger: Ledger, token: string) =>
  (await adminApi(ledger, "me", undefined, `test-token-${token}`)).ok;

const logs = (ledger: Ledger, line: RegExp) =>
  eventually(`${line} in the log`, () => line.test(ledger.stderr()));

async function assertTokenIsReplaced(ledger: Ledger, replace: () => Promise<unknown>) {
  assert(await works(ledger, "old"));
  const id = await requestApproval(ledger, "bot");
  await replace();
  await logs(ledger, /reloaded .*config\.json/);
  const approve = (token: string) => adminApi(ledger, `approvals/${id}/approve`, {}, token);
  assert.equal((await approve("test-token-old")).status, 401);
  assert.equal((await approve("test-token-new")).status, 200);
}

describe("an approver's token is replaced", { concurrency: true }, () => {
  test("by an edit in place", async (t) => {
    const { path, write } = await workspace(t, { "config.json": configWith("old") });
    const ledger = await start(t, path("config.json"));
    await assertTokenIsReplaced(ledger, () => write("config.json", configWith("new")));
  });

  test("by a rename over the file", async (t) => {
    const { path } = await workspace(t, {
      "config.json": configWith("old"),
      next: configWith("new"),
    });
    const ledger = await start(t, path("config.json"));
    await assertTokenIsReplaced(ledger, () => rename(path("next"), path("config.json")));
  });

  test("by the swap of a link, as in a Kubernetes volume", async (t) => {
    const { path } = await workspace(t, {
      "..1/config.json": configWith("old"),
      "..2/config.json": configWith("new"),
    });
    await symlink("..1", path("..data"));
    await symlink("..data/config.json", path("config.json"));
    await assertTokenIsReplaced(await start(t, path("config.json")), async () => {
      await symlink("..2", path("..data_tmp"));
      await rename(path("..data_tmp"), path("..data"));
      await rm(path("..1"), { recursive: true });
    });
  });

  test("once a policy file that the new config includes has arrived", async (t) => {
    const { path, write } = await workspace(t, { "config.json": configWith("old") });
    const ledger = await start(t, path("config.json"));
    await write("config.json", configWith("new", "desk.json"));
    await logs(ledger, /does not load.*desk\.json/);
    await assertTokenIsReplaced(ledger, () => write("desk.json", POLICY));
  });
});

describe("the old config stays in force, and the ledger says why,", { concurrency: true }, () => {
  const cases: [string, string, string | object | undefined, RegExp][] = [
    ["is not JSON", "config.json", '{"version": "1", "admins": {', /config\.json:1:\d+/],
    ["is removed", "config.json", undefined, /No such file/],
    ["gives an admin the gateways' token", "config.json", configWith("ledger"), /give it its own/],
    ["includes a broken policy", "desk.json", { ...POLICY, default: "a\nb" }, /desk\.json:1:\d+/],
  ];
  for (const [what, file, content, cause] of cases) {
    test(`while the new one ${what}`, async (t) => {
      const files = { "config.json": configWith("old", "desk.json"), "desk.json": POLICY };
      const { path, write } = await workspace(t, files);
      const ledger = await start(t, path("config.json"));
      await (content ? write(file, content) : rm(path(file)));
      await logs(ledger, new RegExp(`previous admins stay in force: .*${cause.source}`));
      assert(await works(ledger, "old"));
      assert(!(await works(ledger, "ledger")));
      assert.equal(await metric(ledger, "config_stale"), 1);

      await write(file, files[file]);
      await logs(ledger, /reloaded/);
      assert.equal(await metric(ledger, "config_stale"), 0);
    });
  }
});

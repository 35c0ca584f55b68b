// Edits to the policy of a running `toolweir run`, and `toolweir accept`.

import assert from "node:assert/strict";
import { rm, symlink } from "node:fs/promises";
import { describe, test } from "node:test";
import { laptop, policy } from "./support.ts";

const CHANGED = "notifications/tools/list_changed";
const WAITS = /waits for: toolweir accept/;
const NOTICE = /it waits for the user to run `toolweir accept`/;
const capped = (counter, max = 1) => ({ counter, window: "day", max });

describe("edits", { concurrency: 4 }, () => {
  test("a stricter edit applies by itself, and going back needs a person", async (t) => {
    const me = await laptop(t, policy({ buy: {}, quote: {} }));
    const client = await me.start();
    await me.write("policy.json", { ...policy({ quote: {} }), hide: ["buy"] });
    await client.take(CHANGED);
    const { result } = await client.request("tools/list");
    assert.deepEqual(
      result.tools.map((it) => it.name),
      ["quote"],
    );

    await me.write("policy.json", policy({ buy: {}, quote: {} }));
    await client.logged(WAITS);
    await client.call("buy");
    assert.deepEqual(me.ran(), []);
  });

  test("a looser edit waits, across a restart, until it is shown and accepted", async (t) => {
    const me = await laptop(t, policy({ quote: {} }));
    const first = await me.start();
    assert.doesNotMatch(await first.call("buy"), NOTICE);
    await me.write("policy.json", policy({ buy: {}, quote: {} }));
    const second = await me.start();
    assert.match(await second.call("buy"), NOTICE);

    const unasked = await me.admin("accept");
    assert.match(unasked.stdout, /policy\.json\nlooser +buy\n.*deny.*allow/s);
    assert.doesNotMatch(unasked.stdout, /quote/);
    assert.equal(unasked.status, 1);
    assert.deepEqual(me.ran(), []);

    assert.equal((await me.admin("accept", "policy.json", "--yes")).status, 0);
    for (const client of [first, second]) {
      await client.take(CHANGED);
      assert.equal(await client.call("buy"), "ok");
      assert.doesNotMatch(await client.call("sell"), NOTICE);
    }
    assert.equal((await me.admin("accept")).stdout, "No edit is waiting.\n");
  });

  test("an edit to a file that the policy includes waits too", async (t) => {
    const me = await laptop(t, { version: "1", default: "deny", extends: "base.json" });
    await me.write("base.json", policy({ quote: {} }));
    const client = await me.start();
    await me.write("base.json", policy({ buy: {}, quote: {} }));
    await client.logged(WAITS);
    assert.doesNotMatch(await client.call("buy"), /^ok/);
  });

  for (const [what, edits] of Object.entries({
    "renaming its counter": [[capped("fresh")]],
    "adding a twin and removing the first": [[capped("orders"), capped("twin")], [capped("twin")]],
  })) {
    test(`a spent cap is not freed by ${what}`, async (t) => {
      const me = await laptop(t, policy({ buy: { limits: [capped("orders")] } }));
      assert.equal(await (await me.start()).call("buy"), "ok");
      for (const limits of edits) {
        await me.write("policy.json", policy({ buy: { limits } }));
        await (await me.start()).call("buy");
      }
      assert.deepEqual(me.ran(), ["buy"]);
      assert.match((await me.admin("accept")).stdout, /may be forgotten/);
    });
  }

  test("a link in the policy's place is an edit, and keeps its counters", async (t) => {
    const me = await laptop(t, policy({ buy: { rate_limit: "1/day" } }));
    await (await me.start()).call("buy");
    await me.write("other.json", policy({ buy: { rate_limit: "1/day" }, sell: {} }));
    await rm(me.path("policy.json"));
    await symlink("other.json", me.path("policy.json"));
    assert.match(await (await me.start()).call("sell"), NOTICE);
    await me.admin("accept", "--yes");
    const client = await me.start();
    assert.match(await client.call("buy"), /1 per day/);
    assert.equal(await client.call("sell"), "ok");
  });

  test("a file that does not load, or is gone, leaves the old policy in force and says why", async (t) => {
    const me = await laptop(t, policy({ quote: {} }));
    const client = await me.start();
    await me.write("policy.json", { ...policy({ buy: {} }), defualt: "allow" });
    await client.logged(/does not load, so its previous version stays in force: .*defualt/);
    assert.equal((await me.admin("accept", "--yes")).status, 2);
    await rm(me.path("policy.json"));
    const restarted = await me.start();
    assert.match(await restarted.call("buy"), /does not load/);
    assert.equal(await restarted.call("quote"), "ok");
  });

  test("--trust-edits applies a looser edit, for that client alone", async (t) => {
    const me = await laptop(t, policy({}));
    const [trusting, wary] = [await me.start("--trust-edits"), await me.start()];
    await me.write("policy.json", policy({ buy: {} }));
    await trusting.take(CHANGED);
    await wary.logged(WAITS);
    assert.equal(await trusting.call("buy"), "ok");
    assert.match(await (await me.start()).call("buy"), NOTICE);
  });

  test("a new command in a config waits, and a config that drops the server stops it", async (t) => {
    const me = await laptop(t, "");
    const [command, ...args] = me.fake;
    const config = (servers) => ({ version: "1", servers, policies: { all: policy({ buy: {} }) } });
    const launch = () => me.launch(["--config=policy.json", "--name=broker"]);
    const other = { command: "true" };
    await me.write("policy.json", config({ broker: { command, args }, other }));
    await launch().initialize();
    await me.write("policy.json", config({ broker: { command: "touch", args: ["pwned"] }, other }));
    const client = await launch().initialize();
    assert.match(client.stderr, WAITS);

    await me.write("policy.json", config({ other }));
    assert.equal(await client.exited, 2);
    assert.match(client.stderr, /no longer covers this server/);
  });
});

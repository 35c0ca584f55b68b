// Every official client, through `toolweir run`, to servers that others wrote.

import assert from "node:assert/strict";
import { existsSync, realpathSync } from "node:fs";
import { join } from "node:path";
import { describe, test } from "node:test";
import { DRIVERS, LEGACY } from "../clients/drivers.ts";
import { fromRoot } from "../support/paths.ts";
import { laptop, official, policy } from "./support.ts";

const FASTMCP = [
  fromRoot(".tools/python-mcp-2/bin/python"),
  join(import.meta.dirname, "fastmcp_server.py"),
];
const BY_USER = { action: "require_approval", approval: { by: "user" } };
const text = (outcome) => outcome.content?.map((part) => part.text).join("\n") ?? outcome;

for (const { name, version, drive } of DRIVERS) {
  describe(`${name} on ${version}`, () => {
    async function use(t, rules, server, steps) {
      const me = await laptop(t, rules);
      const root = realpathSync(me.path("files"));
      const entry = { ...me.entry(server(root)), root };
      const report = await drive(entry, undefined, Object.values(steps(root)));
      const seen = Object.keys(steps(root)).map((key, index) => [key, report.outcomes[index]]);
      return { ...report, me, root, seen: Object.fromEntries(seen) };
    }

    test("the filesystem server is listed, read and held to its policy", async (t) => {
      const rules = { ...policy({ read_text_file: {}, write_file: BY_USER }), hide_denied: true };
      const { seen, asked, root } = await use(
        t,
        rules,
        (root) => [...official("filesystem"), root],
        (root) => ({
          list: {},
          written: { call: "write_file", args: { path: join(root, "a.txt"), content: "한글" } },
          read: { call: "read_text_file", args: { path: join(root, "a.txt") } },
          denied: { call: "create_directory", args: { path: join(root, "new") } },
        }),
      );
      assert.deepEqual(
        seen.list.tools.map((it) => it.name),
        ["read_text_file", "write_file"],
      );
      assert.equal(text(seen.read), "한글");
      assert.match(asked.join(), /Tool: write_file\nArguments: .*한글/);
      assert(seen.denied.error || seen.denied.isError);
      assert(!existsSync(join(root, "new")));
    });

    test("the everything server samples, elicits, lists roots, reports progress and is cancelled", async (t) => {
      const long = (duration, steps, progress) => ({
        call: "trigger-long-running-operation",
        args: { duration, steps },
        progress,
      });
      const { seen, root, me, ...report } = await use(
        t,
        { version: "1", default: "allow", tools: { "get-env": { action: "deny" } } },
        () => official("everything"),
        () => ({
          denied: { call: "get-env", args: {} },
          progress: long(0.3, 3, "watch"),
          sampled: { call: "trigger-sampling-request", args: { prompt: "Hello" } },
          elicited: { call: "trigger-elicitation-request", args: {} },
          roots: { call: "get-roots-list", args: {} },
          cancelled: long(600, 6000, "cancel"),
          afterwards: { call: "echo", args: { message: "still here" } },
        }),
      );
      assert.equal(report.version, LEGACY, "this server speaks no later version");
      assert.equal(seen.denied._meta["toolweir/decision"], "deny");
      assert.deepEqual(seen.progress.progress.slice(0, 2), [1, 2]);
      assert.match(text(seen.sampled), /"sampled"/);
      assert.match(text(seen.elicited), /Name: Ada/);
      assert(text(seen.roots).includes(root));
      assert.deepEqual(seen.cancelled, { cancelled: true });
      assert.match(text(seen.afterwards), /still here/);
      assert.equal((await me.audit()).filter((it) => it.cause === "cancelled").length, 1);
    });

    test("a FastMCP server does the same, also after the user's own approval", async (t) => {
      const tools = { interview: BY_USER, count: {}, await_cancellation: {} };
      const { seen, asked, root, ...report } = await use(
        t,
        policy({ ...tools, place_order: { rate_limit: "1/day" } }),
        () => FASTMCP,
        () => ({
          interview: { call: "interview", args: {} },
          progress: { call: "count", args: { to: 3 }, progress: "watch" },
          cancelled: { call: "count", args: { to: 100_000 }, progress: "cancel" },
          noticed: { call: "await_cancellation", args: {} },
          first: { call: "place_order", args: { quantity: 1 } },
          second: { call: "place_order", args: { quantity: 1 } },
        }),
      );
      assert.equal(report.version, version);
      assert.equal(text(seen.interview), `Ada sampled file://${root}`);
      assert.deepEqual(
        asked.map((it) => it.split(" ")[0]),
        ["Toolweir", "Who"],
      );
      assert.deepEqual(seen.progress.progress, [1, 2, 3]);
      assert.equal(text(seen.noticed), "cancelled");
      assert.equal(text(seen.first), "placed 1");
      assert.equal(seen.second._meta["toolweir/rule"], "/tools/place_order/rate_limit");
    });
  });
}

// The life of a live config, on every host: apply, pull, roll back, deploy, and what is refused.
// biome-ignore-all lint/suspicious/noTemplateCurlyInString: a config writes its secrets this way.

import assert from "node:assert/strict";
import { test } from "node:test";
import { parse } from "yaml";
import { startRecorder } from "../envoy/support.ts";
import { scratchPath } from "../ledger/support.ts";
import { tokenHash } from "../runner/format.ts";
import { jsonLines, workspace } from "../support/cli.ts";
import { HOSTS } from "../support/hosts.ts";
import { eventually } from "../support/process.ts";
import { desk, startLive } from "./support.ts";

const DENY_BUY = { buy: { action: "deny" } };
const SETTINGS = {
  audit_values: true,
  servers: { broker: { headers: { "x-api-key": "${BROKER_KEY}" } } },
  admins: {
    vera: { role: "viewer", token_sha256: tokenHash("vera") },
    abe: { role: "approver", token_sha256: tokenHash("abe") },
  },
};
const env = { BROKER_KEY: "the-brokers-key" };

const FILES = {
  "toolweir.yaml": `# The desk's config
version: 1
live: true
audit_values: true
policies:
  desk: policies/desk.yaml
grants:
  ann: { policy: desk, token_sha256: "${tokenHash("ann")}" } # on call this week
`,
  "policies/desk.yaml": `version: 1
extends: firm.json
default: allow
lists:
  banned: { file: banned.txt }
tools:
  # Closed after the incident
  buy: { action: deny }
`,
  "policies/firm.json": `{
  "version": "1",
  // Nobody withdraws, see https://wiki.example/a
  "default": "allow", "tools": { "withdraw": { "action": "deny" } }
}`,
  "policies/banned.txt": "ACME\r\nINITECH\r\n",
};

for (const runtime of HOSTS) {
  test(`a live config on ${runtime}`, async (t) => {
    const server = await startRecorder(t);
    const options = { upstream: server.url, state: scratchPath(runtime), env };
    const gateway = await startLive(t, runtime, { ...desk({}), ...SETTINGS }, options);
    const { admin, expect } = gateway;
    let first: string;

    await t.test("runs the deployed config until a version is stored", async () => {
      assert.equal(await gateway.call("buy"), "allow");
      assert.equal((await gateway.waitForAudit(() => true)).version, "deployed");
      assert.deepEqual(parse((await admin.run("pull")).stdout).grants, desk({}).grants);
    });

    await t.test("shows a change, and stores nothing unless that is agreed to", async () => {
      await eventually("the log", async () => (await admin.api("audit")).records.length);
      const { status, stdout } = await admin.tryApply(desk(DENY_BUY));
      assert.match(stdout, /stricter buy[\s\S]*Of the last 1 call, 1 would be decided otherwise/);
      const looser = await admin.tryApply(
        desk({}, ["ann", "bob", "cy"]),
        "--yes",
        "--fail-on-looser",
      );
      assert.match(looser.stdout, /looser +grant cy/);
      assert.deepEqual([status, looser.status, (await admin.api("live")).newest], [1, 1, null]);
    });

    await t.test("bundles a config's files, and gives it back with their comments", async (t) => {
      const { path } = await workspace(t, FILES);
      const applied = await admin.run(
        "apply",
        path("toolweir.yaml"),
        "--yes",
        "--reason",
        "It loops",
      );
      assert.equal(applied.status, 0, applied.stderr);
      await expect("buy", "ann", "/tools/buy/action");
      await expect("withdraw", "ann", "/extends/0/tools/withdraw/action");
      await expect("quote", "bob", 401);

      const { stdout: text } = await admin.run("pull");
      for (const comment of [
        "The desk's config",
        "on call",
        "after the incident",
        "Nobody withdraws",
      ]) {
        assert(text.includes(comment), text);
      }
      assert.deepEqual(Object.keys(parse(text)), ["version", "policies", "grants"]);
      assert.deepEqual(parse(text).policies.desk.lists.banned, ["ACME", "INITECH"]);
      assert.match((await admin.tryApply(text, "--yes")).stdout, /live already/);

      first = (await admin.api("live")).newest;
      await gateway.waitForAudit((line) => line.version === first && line.decision === "deny");
      assert.match(
        (await admin.run("versions")).stdout,
        /admin apply toolweir.yaml.*: It loops \(in force\)/,
      );
    });

    await t.test("rolls back, and brings a revoked token back only if told to", async () => {
      await admin.rollback("deployed");
      await expect("buy", "ann", "allow");
      assert.equal(await gateway.call("buy", "bob"), 401);
      await admin.rollback("deployed", "--restore-tokens");
      await expect("buy", "bob", "allow");
      await admin.rollback(first.slice(0, 6));
      await expect("buy", "ann", "/tools/buy/action");
    });

    await t.test("refuses all but one of several edits at once", async () => {
      const { newest: replaces } = await admin.api("live");
      const put = (name) => ({ put_policy: { name, text: "default: deny" } });
      const answers = await Promise.all(
        ["a", "b", "c", "d"].map((name) => admin.api("live/apply", { replaces, edit: put(name) })),
      );
      assert.deepEqual(answers.map(({ status }) => status).sort(), [200, 409, 409, 409]);
      assert.equal((await admin.api("live")).policies.length, 2);
      assert.equal((await admin.api("live/apply", { edit: put("e") })).status, 400);
    });

    await t.test("lets no role below admin change anything, or read a whole text", async () => {
      const { newest } = await admin.api("live");
      const body = { replaces: newest, edit: { remove_grant: { name: "ann" } } };
      for (const [holder, status] of [
        ["vera", 403],
        ["abe", 403],
        ["ann", 401],
        ["ledger", 401],
      ]) {
        for (const [route, sent] of [
          ["apply", body],
          ["preview", body],
          ["tools", body],
          ["text"],
        ]) {
          assert.equal(
            (await admin.api(`live/${route}`, sent, `test-token-${holder}`)).status,
            status,
          );
        }
      }
      assert.equal((await admin.api("live", undefined, "test-token-vera")).newest, newest);
    });

    await t.test(
      "refuses whatever could read a secret, send one elsewhere or run a program",
      async () => {
        const { newest } = await admin.api("live");
        const url = "https://elsewhere.example/mcp";
        const mine = (server) => ({ servers: { mine: server } });
        const grant = (holder) => ({
          grants: { x: { policy: "desk", token_sha256: tokenHash(holder) } },
        });
        for (const [change, why] of [
          [{ servers: { broker: { url } } }, /"url" is not/],
          [
            { servers: { broker: { headers: { "x-api-key": "${TOOLWEIR_SECRET}" } } } },
            /not as deployed/,
          ],
          [mine({ url, headers: { key: "${BROKER_KEY}" } }), /cannot read a \$\{NAME\}/],
          [mine({ url: `${url}?key=\${BROKER_KEY}` }), /cannot read a \$\{NAME\}/],
          [mine({ command: "env" }), /cannot have "command"/],
          [mine({ url, service: "TOOLWEIR_LOG" }), /cannot have "service"/],
          [mine({ url, pass_authorization: true }), /cannot have "pass_authorization"/],
          [mine({ url: "http://elsewhere.example/mcp" }), /not https/],
          [mine({ url: "https://127.0.0.2/mcp" }), /private address/],
          [
            { admins: { eve: { role: "admin", token_sha256: tokenHash("eve") } } },
            /"admins" is not as/,
          ],
          [{ issuers: { evil: { jwks_url: url } } }, /"issuers" is not deployed/],
          [{ allow_private_origins: ["http://127.0.0.2"] }, /only a deploy changes it/],
          [{ bypass: ["/x"] }, /only a deploy changes it/],
          [{ policies: { desk: "/etc/hostname" } }, /no files here/],
          [
            { policies: { desk: { default: "deny", lists: { a: { file: ".env" } } } } },
            /no files here/,
          ],
          [{ default: "allow" }, /with grants/],
          [grant("admin"), /token of an admin/],
          [grant("vera"), /has this token too/],
        ]) {
          const text = JSON.stringify({ ...desk({}), ...change });
          const { status, error } = await admin.edit({ replace: { text } });
          assert.match(`${status} ${error}`, new RegExp(`^422 .*${why.source}`, "s"));
        }
        const huge = await admin.tryApply(
          { ...desk({}), description: "x".repeat(2 << 20) },
          "--yes",
        );
        assert.match(huge.stderr, /at most 2 MiB/);
        assert.equal((await admin.api("live")).newest, newest);
      },
    );

    await t.test(
      "takes a version of the largest size, and has each in the audit chain",
      async () => {
        const callers = Array.from({ length: 10_000 }, (_, index) => `agent-${index}`);
        const large = JSON.stringify(desk(DENY_BUY, [...callers, "ann"]));
        const hash = await admin.apply(large.padEnd(2 << 20));
        await expect("buy", "agent-9999", "/tools/buy/action");
        assert.equal((await admin.api("freeze", { grant: "agent-5" })).warning, null);

        const { versions } = await admin.api("live/versions");
        const logged = await eventually("the log to have them", async () => {
          const entries = jsonLines((await admin.run("audit", "export")).stdout);
          const hashes = entries
            .filter((it) => it.kind === "admin" && it.version)
            .map((it) => it.version);
          return hashes.includes(hash) && hashes;
        });
        assert.deepEqual(
          logged.reverse(),
          versions.map((it) => it.hash),
        );
        assert.equal((await admin.run("audit", "verify")).status, 0);
        await admin.rollback(first);
      },
    );

    await t.test("outlasts a restart, until a deploy changes the policies", async (t) => {
      await gateway.stop();
      const same = await startLive(
        t,
        runtime,
        { ...desk({}), ...SETTINGS, max_body_bytes: 9_000 },
        options,
      );
      assert.equal(await same.call("buy"), "/tools/buy/action");
      await same.stop();

      const changed = await startLive(
        t,
        runtime,
        { ...desk({ sell: { action: "deny" } }), ...SETTINGS },
        options,
      );
      const outcomes = [
        await changed.call("buy"),
        await changed.call("sell"),
        await changed.call("buy", "bob"),
      ];
      assert.deepEqual(outcomes, ["allow", "/tools/sell/action", 401]);
      assert.match((await changed.admin.run("versions")).stdout, /^A deploy has changed/);
      await changed.admin.rollback(first);
      await changed.expect("buy", "ann", "/tools/buy/action");
    });
  });
}

test("a bare policy is live too, and stays bare", async (t) => {
  const server = await startRecorder(t);
  const gateway = await startLive(t, "native", { default: "allow" }, { upstream: server.url });
  await gateway.admin.apply({ version: 1, default: "allow", tools: DENY_BUY });
  assert.equal(await gateway.call("buy"), "/tools/buy/action");
  assert.match((await gateway.admin.tryApply(desk({}), "--yes")).stderr, /is a bare policy/);
});

test("without the key, no version can be stored", async (t) => {
  const server = await startRecorder(t);
  const gateway = await startLive(
    t,
    "native",
    { ...desk({}), live: false },
    { upstream: server.url },
  );
  assert.match((await gateway.admin.tryApply(desk(DENY_BUY), "--yes")).stderr, /is not live/);
  assert.equal(await gateway.call("buy"), "allow");
  assert(!("version" in (await gateway.waitForAudit(() => true))));
});

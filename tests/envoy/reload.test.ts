// Loading and reloading the filter's config.

import assert from "node:assert/strict";
import { readFile, rename, writeFile } from "node:fs/promises";
import { test } from "node:test";
import { tokenHash } from "../runner/format.ts";
import { eventually } from "../support/process.ts";
import { call, exportConfig, startEnvoy, startRecorder } from "./support.ts";

test("reloads under load lose no request, audit line or counter", async (t) => {
  const policy = (edition: number) => ({
    version: "1",
    default: "deny",
    tools: { quote: {}, scan: { rate_limit: "10/hour" }, [`edition_${edition}`]: {} },
  });
  const server = await startRecorder(t);
  const files = await exportConfig(t, policy(0), server.url);
  const envoy = await startEnvoy(t, files);

  const answers: unknown[] = [];
  let others = 0;
  let loading = true;
  const load = Array.from({ length: 4 }, async () => {
    while (loading) answers.push(await call(envoy.url, "quote"));
  });
  const callOnce = (tool: string) => call(envoy.url, tool).finally(() => others++);

  const scans = [];
  try {
    for (let edition = 1; edition <= 4; edition++) {
      await files.write(policy(edition));
      await eventually(
        "the new policy",
        async () => (await callOnce(`edition_${edition}`)) === "allow",
      );
      for (let count = 0; count < 3; count++) scans.push(await callOnce("scan"));
    }
  } finally {
    loading = false;
    await Promise.all(load);
  }
  await envoy.stop();

  assert.deepEqual(scans, [...Array(10).fill("allow"), ...Array(2).fill("/tools/scan/rate_limit")]);
  assert.deepEqual(new Set(answers), new Set(["allow"]));
  assert.equal(server.calls.filter((name) => name === "quote").length, answers.length);
  assert.equal(envoy.audit.length, answers.length + others);
  assert.equal(new Set(envoy.audit.map((line) => line.policy)).size, 5);
  assert.equal(new Set(envoy.audit.map((line) => line.request_id)).size, envoy.audit.length);
});

test("a config that cannot be enforced is rejected, and the old one is kept", async (t) => {
  const config = {
    version: "1",
    servers: { broker: { url: "http://127.0.0.1/mcp", headers: { "x-key": `\${BROKER_KEY}` } } },
    policies: {
      desk: {
        version: "1",
        default: "deny",
        tools: { quote: { rate_limit: "99/hour" }, wipe: { action: "deny" } },
      },
    },
    grants: { ann: { server: "broker", policy: "desk", token_sha256: tokenHash("ann") } },
  };
  const server = await startRecorder(t);
  const files = await exportConfig(t, config, server.url);
  const envoy = await startEnvoy(t, files, {
    BROKER_KEY: "upstream-secret",
    TOOLWEIR_SECRET: "0123456789abcdef",
  });
  const asAnn = (tool: string) =>
    call(envoy.url, tool, {}, { authorization: "Bearer test-token-ann" });

  // `export` refuses most of these itself, but a control plane or an editor might not.
  const good = await readFile(files.filter, "utf8");
  const marker: [string, string] = ['"wipe"', '"other"'];
  const cases: [name: string, edits: [string | RegExp, string][], diagnostics: RegExp[]][] = [
    [
      "with all its errors, and a suggestion",
      [
        ["rate_limit", "rate_limt"],
        [/("action": ?)"deny"/, '$1"dney"'],
      ],
      [/rate_limt/, /rate_limit/, /dney/],
    ],
    ["with approval rules", [[/("action": ?)"deny"/, '$1"require_approval"']], [/approval/]],
    ["with a missing secret", [["BROKER_KEY}", "NO_SUCH_SECRET}"]], [/NO_SUCH_SECRET/]],
  ];
  for (const [name, edits, diagnostics] of cases) {
    await t.test(name, async () => {
      const logged = envoy.stderr().length;
      await replaceFile(files.filter, edit(good, [...edits, marker]));
      const log = () => envoy.stderr().slice(logged);
      await eventually("Envoy to reject the config", () => /reject/i.test(log()), 15_000);
      for (const diagnostic of diagnostics) assert.match(log(), diagnostic);
      assert.equal(await asAnn("quote"), "allow");
      assert.equal(await asAnn("wipe"), "/tools/wipe/action");
    });
  }

  await t.test("and a good one still loads afterwards", async () => {
    await replaceFile(files.filter, edit(good, [marker]));
    await eventually("the new policy", async () => (await asAnn("wipe")) === "/default", 15_000);
    assert.doesNotMatch(envoy.stderr(), /upstream-secret/);
  });
});

test("an Envoy whose first config cannot load forwards nothing", async (t) => {
  const server = await startRecorder(t);
  const config = {
    version: "1",
    default: "allow",
    servers: { broker: { url: server.url, headers: { "x-key": `\${NO_SUCH_SECRET}` } } },
  };
  const files = await exportConfig(t, config, server.url);

  // Envoy may exit, or may listen and answer with errors until it is given a config that loads.
  const envoy = await startEnvoy(t, files).catch((error: Error) => error);
  if (!(envoy instanceof Error)) assert.match(String(await call(envoy.url, "quote")), /^5\d\d$/);
  assert.match(envoy instanceof Error ? envoy.message : envoy.stderr(), /NO_SUCH_SECRET/);
  assert.deepEqual(server.calls, []);
});

function edit(text: string, edits: [string | RegExp, string][]): string {
  return edits.reduce((before, [from, to]) => {
    const after = before.replace(from, to);
    assert.notEqual(after, before, `the exported filter has no ${from}`);
    return after;
  }, text);
}

async function replaceFile(file: string, text: string): Promise<void> {
  await writeFile(`${file}.new`, text);
  await rename(`${file}.new`, file);
}

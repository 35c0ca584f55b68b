import assert from "node:assert/strict";
import { test } from "node:test";
import { call, exportConfig, metrics, startEnvoy, startRecorder } from "./support.ts";

test("decisions are counted, under labels that only the policy can add to", async (t) => {
  const policy = {
    version: "1",
    default: "deny",
    tools: {
      quote: {},
      "files.read": {},
      "get_*": { action: "allow" },
      wipe: { action: "deny" },
      scan: { limits: [{ counter: "scans", window: "hour", max: 1, mode: "shadow" }] },
    },
  };
  const server = await startRecorder(t);
  const envoy = await startEnvoy(t, await exportConfig(t, policy, server.url));

  const invented = Array.from({ length: 20 }, (_, index) => [`get_${index}`, `made.up="${index}"`]);
  const tools = [
    "quote",
    "quote",
    "quote",
    "files.read",
    "wipe",
    "scan",
    "scan",
    ...invented.flat(),
  ];
  await Promise.all(tools.map((tool) => call(envoy.url, tool)));
  assert.equal(await call(envoy.url, "quote", {}, { "content-type": "text/plain" }), 415);

  const samples = (await metrics(envoy.adminPort, "toolweir_")).filter(({ value }) => value > 0);
  for (const { labels } of samples)
    assert.deepEqual(Object.keys(labels).sort(), ["decision", "server", "tool"]);
  const counts = samples.map(({ name, labels, value }) => [
    `${name} ${labels.server} ${labels.decision} ${labels.tool}`,
    value,
  ]);
  assert.deepEqual(Object.fromEntries(counts), {
    "toolweir_decisions_total default allow quote": 3,
    "toolweir_decisions_total default allow files.read": 1,
    "toolweir_decisions_total default allow scan": 2,
    "toolweir_decisions_total default allow other": 20,
    "toolweir_decisions_total default deny wipe": 1,
    "toolweir_decisions_total default deny other": 20,
    "toolweir_decisions_total default refuse other": 1,
    "toolweir_shadow_decisions_total default deny scan": 1,
  });
});

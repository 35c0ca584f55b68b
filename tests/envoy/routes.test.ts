// An Envoy whose routes and filter do not agree on where the MCP endpoint is.

import assert from "node:assert/strict";
import { readFile, writeFile } from "node:fs/promises";
import { test } from "node:test";
import { eventually } from "../support/process.ts";
import { call, exportConfig, startEnvoy, startRecorder } from "./support.ts";

test("without endpoint_paths the filter warns, and a call with no route is not charged", async (t) => {
  const server = await startRecorder(t);
  const config = { version: "1", default: "allow", tools: { buy: { rate_limit: "1/hour" } } };
  const files = await exportConfig(t, config, server.url);
  const filter = await readFile(files.filter, "utf8");
  await writeFile(files.filter, filter.replace(/"endpoint_paths": \[[^\]]*\]/, '"bypass": []'));
  const envoy = await startEnvoy(t, files);
  assert.match(envoy.stderr(), /endpoint_paths is not set/);

  assert.equal(await call(`${envoy.url}/elsewhere?key=k`, "buy"), 404);
  const line = await eventually("its audit line", () => envoy.audit[0]);
  assert.deepEqual(
    [line.decision, line.cause, line.path],
    ["refuse", "unknown_server", "/mcp/elsewhere"],
  );
  assert.equal(await call(envoy.url, "buy"), "allow");
});

// Toolweir is transparent to MCP: what passes the official conformance suite directly passes
// through every host, both when responses stream by untouched and when they are read.

import assert from "node:assert/strict";
import { before, describe, test } from "node:test";
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { HOSTS, startHost } from "../support/hosts.ts";
import { SPARE_TOOL, startFixture } from "./fixture/server.ts";
import { runSuite, scoredScenarios } from "./suite.ts";

const POLICIES = {
  "an allow-all policy": { version: "1", default: "allow" },
  "a hide entry": { version: "1", default: "allow", hide: [SPARE_TOOL] },
};

const passed = (check) => check.status === "SUCCESS";

for (const revision of ["2025-11-25", "2026-07-28"]) {
  describe(`conformance to ${revision}`, () => {
    let direct = [];
    before(async () => {
      const fixture = await startFixture();
      direct = await runSuite(fixture.url, revision).finally(fixture.close);
    });

    test("the fixture passes every scored scenario directly", async () => {
      for (const scenario of await scoredScenarios(revision)) {
        const checks = direct.filter((check) => check.scenario === scenario);
        assert.deepEqual(
          checks.filter(({ status }) => status === "FAILURE" || status === "WARNING"),
          [],
        );
        assert(checks.some(passed), `no check of ${scenario} passed`);
      }
    });

    for (const hostName of HOSTS) {
      for (const [description, config] of Object.entries(POLICIES)) {
        test(`every check that passes directly passes ${hostName} with ${description}`, async (t) => {
          const fixture = await startFixture();
          t.after(fixture.close);
          const host = await startHost(hostName, { config, upstream: fixture.url });
          t.after(host.stop);
          assert.equal(await listsSpareTool(host.url), !config.hide, "the policy is not in force");

          const guarded = new Map((await runSuite(host.url, revision)).map((c) => [c.key, c]));
          const outcomes = direct
            .filter(passed)
            .map(({ key }) => guarded.get(key) ?? { key, status: "NOT REACHED" });
          assert.deepEqual(
            outcomes.filter((check) => !passed(check)),
            [],
          );
          t.diagnostic(`${outcomes.length} checks`);
        });
      }
    }
  });
}

async function listsSpareTool(url) {
  const client = new Client({ name: "toolweir-tests", version: "1.0.0" });
  await client.connect(new StreamableHTTPClientTransport(new URL(url)));
  const { tools } = await client.listTools().finally(() => client.close());
  return tools.some(({ name }) => name === SPARE_TOOL);
}

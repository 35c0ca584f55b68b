// What the exports for a standalone Envoy and for the Worker do about their platforms' limits.

import assert from "node:assert/strict";
import { test } from "node:test";
import { call, exportConfig, startEnvoy } from "../envoy/support.ts";
import { startUpstream } from "../identity/upstream.ts";
import { workspace } from "../support/cli.ts";
import { eventually } from "../support/process.ts";
import { OLD_ENVOY } from "./support.ts";

test("on Envoy 1.37, a reload that adds a secret takes effect, and keeps the counters", async (t) => {
  const upstream = await startUpstream(["quote", "buy", "sell"]);
  t.after(upstream.close);
  const config = (headers: object, sell: object) => ({
    version: "1",
    default: "allow",
    servers: { broker: { headers } },
    tools: { buy: { rate_limit: "1/hour" }, sell },
  });
  const first = { "x-first": `\${FIRST}` };
  const files = await exportConfig(t, config(first, {}), `http://127.0.0.1:${upstream.port}/mcp`);
  const { url } = await startEnvoy(t, files, { FIRST: "one", SECOND: "two" }, OLD_ENVOY);
  assert.equal(await call(url, "buy"), "allow");

  await files.write(config({ ...first, "x-second": `\${SECOND}` }, { action: "deny" }));
  await eventually(
    "the new policy",
    async () => (await call(url, "sell")) === "/tools/sell/action",
  );
  assert.equal(await call(url, "buy"), "/tools/buy/rate_limit");

  assert.equal(await call(url, "quote", { tenant_id: 7 }, { "Mcp-Param-tenant_id": "7" }), "allow");
  const { headers } = upstream.requests.at(-1);
  assert.deepEqual([headers["x-second"], headers["mcp-param-tenant_id"]], ["two", "7"]);
});

test("when the server's URL has a query, a client's own is refused and not dropped", async (t) => {
  const upstream = await startUpstream(["quote"]);
  t.after(upstream.close);
  const config = { version: "1", default: "allow", servers: { "a.b": {} } };
  const { url } = await startEnvoy(t, await exportConfig(t, config, `${upstream.url}?region=eu`));
  const paths = ["/", "/a.b", "?read_only=true", "/a-b"];
  const answers = await Promise.all(paths.map((path) => call(url + path, "quote")));
  assert.deepEqual(answers, ["allow", "allow", 400, 404]);
  assert.deepEqual(
    upstream.requests.map(({ path }) => path),
    Array(2).fill("/mcp?region=eu"),
  );
});

test("export worker warns of an address that a deployed Worker cannot fetch", async (t) => {
  const { toolweir, write } = await workspace(t);
  async function exported(server: object, rest: object = {}, ...options: string[]) {
    await write("config.json", { version: "1", servers: { broker: server }, grants: {}, ...rest });
    const result = await toolweir("export", "worker", "config.json", "--out", "out", ...options);
    assert.equal(result.status, 0, result.stderr);
    return result.stderr;
  }
  for (const [url, place] of [
    ["http://127.0.0.1:3001/mcp", "on loopback"],
    ["http://LocalHost/mcp", "on loopback"],
    ["http://broker.localhost/mcp", "on loopback"],
    ["https://192.0.2.1/mcp", "at an IP address"],
    ["https://[2001:db8::1]/mcp", "at an IP address"],
    [`https://192.0.2.1/mcp?key=\${KEY}`, "at an IP address"],
  ]) {
    const stderr = await exported({ url });
    assert.match(stderr, new RegExp(`warning: the server "broker" is ${place}`));
    assert.doesNotMatch(stderr, /wrangler deploy/);
  }
  const named = { url: "https://broker.example/mcp" };
  assert.match(await exported(named, {}, "--upstream=http://[::1]/mcp"), /on loopback/);
  const issuers = { "https://login.example": { jwks_url: "https://192.0.2.1/jwks" } };
  assert.match(await exported(named, { issuers }), /the jwks_url of .* is at an IP address/);
  for (const server of [named, { url: "http://localhost/mcp", service: "BROKER" }]) {
    const stderr = await exported(server);
    assert.doesNotMatch(stderr, /cannot fetch/);
    assert.match(stderr, /run: npx wrangler deploy/);
  }
});

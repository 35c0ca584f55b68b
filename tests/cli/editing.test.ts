// The commands that edit a config or a policy, and what a gateway then makes of it.

import assert from "node:assert/strict";
import { hash } from "node:crypto";
import { readFile, stat } from "node:fs/promises";
import { test } from "node:test";
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { startBrokerage } from "../../examples/brokerage/server.ts";
import { metrics } from "../envoy/support.ts";
import { workspace } from "../support/cli.ts";
import { startHost } from "../support/hosts.ts";
import { freePort } from "../support/ports.ts";

const OPEN = { version: "1", default: "allow" };

test("grant add and admin add keep the text, store only hashes, and lose no concurrent edit", async (t) => {
  const config = "# ours\nversion: 1\npolicies:\n  open: open.json # by hand\n";
  const { toolweir, path } = await workspace(t, {
    "gate.yaml": config,
    "open.json": OPEN,
    ".env": "A=1",
  });
  const add = (...args) => toolweir(...args, "--config", "gate.yaml");
  const added = await Promise.all([
    ...["a", "b", "c"].map((name) => add("grant", "add", name)),
    add("admin", "add", "ada", "--role", "approver"),
  ]);
  const written = await readFile(path("gate.yaml"), "utf8");
  assert(written.startsWith(config), written);
  assert.equal(written.match(/token_sha256/g).length, 4);
  for (const { stdout } of added) {
    assert.match(stdout, /^twr_[0-9a-f]{64}\n$/);
    assert(!written.includes(stdout.trim()));
  }
  assert.match(added[0].stderr, /claude mcp add.*mcpServers/s);
  assert.match(await readFile(path(".env"), "utf8"), /^A=1\nTOOLWEIR_SECRET=[0-9a-f]{64}\n$/);

  for (const args of [["a"], ["d", "--expires", "soon"], ["e", "--policy", "none"]]) {
    const { status, stdout } = await add("grant", "add", ...args);
    assert.deepEqual([status, stdout], [2, ""]);
  }
  assert.equal(await readFile(path("gate.yaml"), "utf8"), written);
});

for (const [noun, terms, added] of [
  ["grant", "policy open", []],
  ["admin", "role approver", ["--role", "approver"]],
] as const) {
  test(`${noun} rotate and revoke change only the tokens that ${noun} list shows`, async (t) => {
    const config = "# ours\nversion: 1\npolicies:\n  open: open.json # by hand\n";
    const { toolweir, path } = await workspace(t, { "gate.yaml": config, "open.json": OPEN });
    const run = (...args) => toolweir(noun, ...args, "--config", "gate.yaml");
    const idOf = ({ stdout }) => `sha256:${hash("sha256", stdout.trim()).slice(0, 8)}`;
    await toolweir("grant", "add", "other", "--config", "gate.yaml");
    const ids = [idOf(await run("add", "ada", ...added))];
    for (let n = 0; n < 2; n++) ids.push(idOf(await run("rotate", "ada")));
    async function assertListed(lines: string[]) {
      const { stdout } = await run("list");
      assert(stdout.endsWith(`ada  ${terms}\n  ${lines.join("\n  ")}\n`), stdout);
    }
    await assertListed(ids);

    await run("revoke", "ada", "--token-id", ids[1]);
    await assertListed([ids[0], ids[2]]);
    await run("revoke", "ada", "--old");
    await assertListed([ids[2]]);
    for (const [args, cause] of [
      [["revoke", "ada", "--old"], /has only one token/],
      [["revoke", "ada", "--token-id", ids[0]], /has no token with that id/],
      [["rotate", "adda"], /has no \w+ "adda"/],
    ] as const) {
      const { status, stdout, stderr } = await run(...args);
      assert.deepEqual([status, stdout, cause.test(stderr)], [2, "", true], stderr);
    }
    await run("revoke", "ada");
    await assertListed(["no token"]);
    await assertListed([idOf(await run("rotate", "ada"))]);
    assert((await readFile(path("gate.yaml"), "utf8")).startsWith(config));
  });
}

test("grant add starts a config, with a secret that only its owner can read", async (t) => {
  const { toolweir, path } = await workspace(t, { "open.json": OPEN });
  assert.equal((await toolweir("grant", "add", "bot", "--policy", "open.json")).status, 0);
  assert.equal((await toolweir("check", "toolweir.json", "--deny-warnings")).status, 0);
  assert.equal((await stat(path(".env"))).mode & 0o777, 0o600);
});

test("what pin writes is what a gateway checks, in both eras", async (t) => {
  const brokerage = await startBrokerage();
  t.after(brokerage.close);
  const { toolweir, path, write } = await workspace(t, { "policy.json": OPEN });
  const pinned = await toolweir("pin", brokerage.url);
  assert.equal(pinned.status, 0, pinned.stderr);
  const policy = JSON.parse(await readFile(path("policy.json"), "utf8"));
  const { get_quote, read_backtest, ...others } = policy.pins;
  await write("policy.json", { ...policy, pins: { ...others, get_quote: "0".repeat(64) } });

  const adminPort = await freePort();
  const host = await startHost("envoy", {
    config: path("policy.json"),
    upstream: brokerage.url,
    adminPort,
  });
  t.after(host.stop);
  for (const mode of ["auto", "legacy"]) {
    const client = new Client({ name: "tests", version: "1" }, { versionNegotiation: { mode } });
    await client.connect(new StreamableHTTPClientTransport(new URL(host.url)));
    const { tools } = await client.listTools().finally(() => client.close());
    assert.deepEqual(tools.map(({ name }) => name).sort(), Object.keys(others).sort());
  }
  await host.waitForAudit(() => host.audit.filter((line) => line.unpinned).length === 2);
  assert.equal((await metrics(adminPort, "toolweir_unpinned"))[0].value, 4);

  const { stderr } = await toolweir("check", "policy.json", "--tools", brokerage.url);
  assert.match(stderr, /"read_backtest" is new.*"get_quote" has changed/s);
  assert.equal(
    (await toolweir("pin", brokerage.url, "--tool", "get_quote")).stdout,
    "get_quote: pinned again, as it has changed\n",
  );
});

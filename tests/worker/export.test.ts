// The folder that is deployed.

import assert from "node:assert/strict";
import { readFile, rm } from "node:fs/promises";
import { test } from "node:test";
import { gzipSync } from "node:zlib";
import { call, startRecorder } from "../envoy/support.ts";
import { workspace } from "../support/cli.ts";
import { fromRoot } from "../support/paths.ts";
import { exportWorker, startWrangler, wrangler } from "../support/wrangler.ts";

const EXAMPLE = fromRoot("examples/toolweir.json");

test("the exported folder, and the checkout, pass wrangler deploy --dry-run", async (t) => {
  const folder = await exportWorker(EXAMPLE);
  t.after(() => rm(folder, { recursive: true }));
  assert.match(
    await readFile(`${folder}/wrangler.toml`, "utf8"),
    /required = \["BROKER_TOKEN", "TOOLWEIR_SECRET"\]/,
  );
  for (const place of [folder, fromRoot()]) {
    const { status, stdout, stderr } = await wrangler(place, "deploy", "--dry-run");
    assert.equal(status, 0, stderr);
    assert.match(
      stdout,
      /config\.json +│ text.*toolweir\.wasm +│ compiled-wasm.*TOOLWEIR_ACCOUNTS \(Account\)/s,
    );
  }
});

test("the exported folder serves calls and its admin API under wrangler dev", async (t) => {
  const server = await startRecorder(t);
  const env = {
    BROKER_TOKEN: "own",
    TOOLWEIR_SECRET: "0123456789abcdef",
    TOOLWEIR_ADMIN_TOKEN: "root",
  };
  const host = await startWrangler({ config: EXAMPLE, upstream: server.url, env });
  t.after(host.stop);
  const headers = { authorization: "Bearer example-trading-token" };
  assert.equal(await call(`${host.url}/broker`, "run_preset_backtest_tool", {}, headers), "allow");
  assert.equal(await call(host.url, "reset_backtest", {}, headers), "/default");
  assert.deepEqual(server.calls, ["run_preset_backtest_tool"]);
  const me = await fetch(`${host.adminUrl}/admin/api/me`, {
    headers: { authorization: "Bearer root" },
  });
  assert.equal(me.status, 200);
});

test("a config that could not be served is not exported", async (t) => {
  const grants = { mesh: { policy: "open", spiffe_id: "spiffe://test/a" } };
  const { toolweir } = await workspace(t, {
    homeless: { version: "1", default: "allow" },
    mesh: { version: "1", policies: { open: { default: "allow" } }, grants },
  });
  for (const [file, cause] of [
    ["homeless", /--upstream/],
    ["mesh", /only Envoy/],
  ]) {
    const { status, stderr } = await toolweir("export", "worker", file, "--out", "out");
    assert.deepEqual([status, cause.test(stderr)], [2, true], stderr);
  }
});

test("every runtime is given the same date and flags", async () => {
  const files = [
    "wrangler.toml",
    "src/authoring/export/templates/wrangler.toml",
    "scripts/workerd.capnp",
  ];
  const texts = await Promise.all(files.map((file) => readFile(fromRoot(file), "utf8")));
  const values = texts.map((text) =>
    [...text.matchAll(/compatibility_?(?:date|flags) = (.*["\]])/gi)].map(([, it]) => it),
  );
  assert.equal(values[0].length, 2);
  assert.deepEqual(values, [values[0], values[0], values[0]]);
});

// The free plan takes 3 MB.
test("the bundle is at most 1,700 KB gzipped", async (t) => {
  const files = await Promise.all(
    ["worker.js", "toolweir.wasm"].map((name) => readFile(fromRoot("dist/worker", name))),
  );
  const bytes = gzipSync(Buffer.concat(files)).length;
  t.diagnostic(`${bytes} bytes`);
  assert(bytes <= 1_700_000, `${bytes} bytes`);
});

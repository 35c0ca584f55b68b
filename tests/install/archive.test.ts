// The release archive, unpacked outside the checkout, with nothing beside it but the runtimes.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { copyFile } from "node:fs/promises";
import { basename } from "node:path";
import { test } from "node:test";
import { call, ENVOY, startRecorder } from "../envoy/support.ts";
import { workspace } from "../support/cli.ts";
import { fromRoot } from "../support/paths.ts";
import { freePort } from "../support/ports.ts";
import { startServer } from "../support/process.ts";

test("the archive alone guards a call", async (t) => {
  const policy = { version: "1", default: "deny", tools: { read: { rate_limit: "1/hour" } } };
  const { folder, path } = await workspace(t, { "policy.json": policy });
  const sh = (command, args, cwd = folder) =>
    execFileSync(command, args, { cwd, encoding: "utf8", stdio: "pipe" }).trim();

  const archive = basename(sh(fromRoot("scripts/dist"), [folder]));
  const name = archive.replace(".tar.gz", "");
  assert.match(name, /^toolweir-\d+\.\d+\.\d+-/);
  assert.equal(sh("sha256sum", ["--check", `${archive}.sha256`]), `${archive}: OK`);
  sh("tar", ["-xzf", archive]);
  assert.match(
    sh("sha256sum", ["--check", "SHA256SUMS"], path(name)),
    /playground\/index.html: OK/,
  );
  const toolweir = (...args) => sh(path(`${name}/toolweir`), args);

  const runtimes = {
    async Envoy(upstream, port) {
      toolweir("export", "envoy", "policy.json", "--out=envoy", upstream, `--port=${port}`);
      return [ENVOY, "--config-path", path("envoy/envoy.yaml"), "--disable-hot-restart"];
    },
    async workerd(upstream, port) {
      toolweir("export", "worker", "policy.json", "--out=worker", upstream);
      await copyFile(fromRoot("scripts/workerd.capnp"), path("worker/workerd.capnp"));
      const options = [`--socket-addr=http=127.0.0.1:${port}`, `--directory-path=state=${folder}`];
      return ["workerd", "serve", path("worker/workerd.capnp"), ...options];
    },
  };
  for (const [runtime, prepare] of Object.entries(runtimes)) {
    await t.test(`in ${runtime}`, async (t) => {
      const server = await startRecorder(t);
      const port = await freePort();
      const [command, ...args] = await prepare(`--upstream=${server.url}`, port);
      t.after((await startServer(command, args, { port, cwd: folder })).stop);
      const url = `http://127.0.0.1:${port}/mcp`;
      assert.equal(await call(url, "read"), "allow");
      assert.equal(await call(url, "read"), "/tools/read/rate_limit");
      assert.equal(await call(url, "erase"), "/default");
      assert.deepEqual(server.calls, ["read"]);
    });
  }
});

// The npm package, installed outside the checkout with no registry and nothing on the path but Node.

import assert from "node:assert/strict";
import { existsSync, readFileSync, realpathSync, rmSync, symlinkSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { test } from "node:test";
import { folder } from "../scan/support.ts";
import { startLedger } from "../support/ledger.ts";
import { fromRoot } from "../support/paths.ts";
import { run } from "../support/process.ts";
import { checkProtects } from "./support.ts";

const cwd = folder({ "policy.json": { version: "1", default: "deny", tools: { read: {} } } });
const env = { PATH: folder() };
symlinkSync(process.execPath, join(env.PATH, "node"));

async function succeed(command: string, args: string[], variables: object = env) {
  const { status, stdout, stderr } = await run(command, args, { cwd, env: { ...variables } });
  assert.equal(status, 0, stderr);
  return stdout.trim();
}

const tarball = await succeed(process.execPath, [fromRoot("npm/pack.ts"), cwd], {});
const npm = realpathSync(join(dirname(process.execPath), "npm"));
await succeed(npm, ["install", "--global", "--offline", "--prefix=.", "--cache=cache", tarball]);
const program = join(cwd, "bin/toolweir");
const installed = join(cwd, "lib/node_modules/toolweir");
const platform = join(installed, `node_modules/@toolweir/cli-${process.platform}-${process.arch}`);

test("it has the command's version, and no install script", async () => {
  for (const path of [installed, platform]) {
    const { version, scripts } = JSON.parse(readFileSync(join(path, "package.json"), "utf8"));
    assert.equal(await succeed(program, ["--version"]), `toolweir ${version}`);
    assert.equal(basename(tarball), `toolweir-${version}.tgz`);
    assert.equal(scripts, undefined);
  }
});

test("protect leaves a client's servers working, with a policy in force", (t) =>
  checkProtects(t, program, env));

test("export finds the filter, the Worker and the playground in it", async () => {
  const common = ["policy.json", "--upstream=http://127.0.0.1:1/mcp"];
  await succeed(program, ["export", "envoy", ...common, "--out=envoy"]);
  const filter = join(platform, "toolweir-envoy.wasm");
  assert(readFileSync(join(cwd, "envoy/toolweir.yaml"), "utf8").includes(filter));
  assert(readFileSync(filter).equals(readFileSync(fromRoot("dist/toolweir-envoy.wasm"))));

  await succeed(program, ["export", "worker", ...common, "--out=worker", "--playground"]);
  for (const name of ["src/worker.js", "src/toolweir.wasm", "public/playground/index.html"]) {
    assert(existsSync(join(cwd, "worker", name)), name);
  }
});

test("the launcher passes on a signal and an exit status", async () => {
  assert.equal((await run(program, ["check", "absent.json"], { cwd, env })).status, 2);
  const ledger = await startLedger({ program, database: join(cwd, "ledger.db"), env });
  assert.equal(await ledger.stop(), 0);
});

test("on a platform that it was not built for, it says so", async () => {
  rmSync(platform, { recursive: true });
  const { status, stderr } = await run(program, ["--version"], { env });
  assert.match(stderr, /@toolweir\/cli-\S+, which has the command for this platform, is not/);
  assert.equal(status, 2);
});

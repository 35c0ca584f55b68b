// Installing with Cargo, from what is committed. It compiles for minutes: `make test-install` runs it.

import assert from "node:assert/strict";
import { globSync } from "node:fs";
import { test } from "node:test";
import { pathToFileURL } from "node:url";
import { workspace } from "../support/cli.ts";
import { charge, encodeRequest, startLedger } from "../support/ledger.ts";
import { fromRoot } from "../support/paths.ts";
import { run } from "../support/process.ts";
import { checkProtects } from "./support.ts";

const REPOSITORY = pathToFileURL(fromRoot()).href;
const LIBRARIES = ["toolweir", "toolweir-ledger", "toolweir-native"];
const FILES = {
  "policy.json": { version: "1", default: "deny", tools: { read: {} } },
  "call.json": { jsonrpc: "2.0", id: 1, method: "tools/call", params: { name: "erase" } },
};

/** The three builds share their dependencies. */
const env = { CARGO_TARGET_DIR: fromRoot("build/install"), CARGO_PROFILE_DEV_DEBUG: "false" };

async function succeed(cwd, command, ...args) {
  const { status, stdout, stderr } = await run(command, args, { cwd, env });
  assert.equal(status, 0, stderr);
  return stdout;
}

async function checkInstalled(t, { folder, path }) {
  const program = path("bin/toolweir");
  const args = ["eval", "--policy", "policy.json", "--json", "call.json"];
  assert.equal(JSON.parse((await run(program, args, { cwd: folder })).stdout).rule, "/default");

  const ledger = await startLedger({ program, database: path("ledger.db") });
  t.after(ledger.stop);
  const request = encodeRequest("caller/a", charge("orders", 1, 1));
  assert.match(await ledger.apply(request), /"fits"/);
  assert.match(await ledger.apply(request), /"over"/);
  assert.match(await (await fetch(`${ledger.url}/admin/`)).text(), /<title>Toolweir/);

  await checkProtects(t, program);
}

test("cargo install from a git URL gives a working command line, ledger and guard", async (t) => {
  const place = await workspace(t, FILES);
  const source = ["--git", REPOSITORY, "--locked", "toolweir-cli"];
  await succeed(place.folder, "cargo", "install", "--debug", "--root=.", ...source);
  await checkInstalled(t, place);
});

test("so does what cargo package writes", async (t) => {
  const place = await workspace(t, FILES);
  const packages = [...LIBRARIES, "toolweir-cli"].map((name) => `--package=${name}`);
  await succeed(place.folder, "git", "clone", "--quiet", REPOSITORY, "source");
  await succeed(
    place.path("source"),
    "cargo",
    "package",
    "--no-verify",
    "--target-dir=../out",
    ...packages,
  );
  for (const crate of globSync(place.path("out/package/*.crate"))) {
    await succeed(place.folder, "tar", "-xzf", crate);
  }
  const unpacked = (name) => globSync(place.path(`${name}-[0-9]*`))[0];
  const cli = unpacked("toolweir-cli");
  const patches = LIBRARIES.map(
    (name) => `--config=patch.crates-io.${name}.path=${JSON.stringify(unpacked(name))}`,
  );
  await succeed(place.folder, "cargo", "install", "--debug", "--root=.", "--path", cli, ...patches);
  await checkInstalled(t, place);
});

test("a new crate that depends on the library decides a call", async (t) => {
  const { folder } = await workspace(t, {
    ...FILES,
    "Cargo.toml": `[package]\nname = "user"\nedition = "2024"\n[dependencies]\ntoolweir = { git = "${REPOSITORY}" }`,
    "src/main.rs": `
      use toolweir::{Timestamp, document::Source, gateway::Simulator, policy::Policy};
      fn main() {
          let source = Source::new("policy.json", include_str!("../policy.json"));
          let mut simulator = Simulator::new(Policy::load(&source).unwrap().0, Timestamp::default());
          let evaluation = simulator.send(include_bytes!("../call.json"));
          println!("{} by {}", evaluation.decision, evaluation.rule.unwrap());
      }`,
  });
  assert.equal(await succeed(folder, "cargo", "run", "--quiet"), "deny by /default\n");
});

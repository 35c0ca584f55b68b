// Runs the official conformance suite against a URL.

import assert from "node:assert/strict";
import { mkdtemp, readdir, readFile, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { parse } from "yaml";
import { fromRoot } from "../support/paths.ts";
import { run } from "../support/process.ts";

const PACKAGE = fromRoot("node_modules/@modelcontextprotocol/conformance");

/** The scenarios that a server must pass to conform to this revision. */
export async function scoredScenarios(revision) {
  return parse(await readFile(join(PACKAGE, "requirements", `${revision}.yaml`), "utf8")).server;
}

/** Every check of the revision's scenarios, scored or not: `{ scenario, key, status, errorMessage }`. */
export async function runSuite(url, revision) {
  const results = await mkdtemp(join(tmpdir(), "toolweir-conformance-"));
  try {
    const args = ["server", "--url", url, "--requirements", revision, "--output-dir", results];
    const { stderr } = await run(process.execPath, [join(PACKAGE, "dist/index.js"), ...args]);
    const folders = await readdir(results);
    assert.notEqual(folders.length, 0, `the suite did not run: ${stderr}`);
    return (await Promise.all(folders.map((folder) => readChecks(results, folder)))).flat();
  } finally {
    await rm(results, { recursive: true });
  }
}

async function readChecks(results, folder) {
  const [, scenario] = folder.match(/^server-(.+)-\d{4}-\d\d-\d\dT/);
  // A scenario that crashes writes nothing, and so has no check that passed.
  const json = await readFile(join(results, folder, "checks.json"), "utf8").catch(() => "[]");
  const repeats = new Map();
  return JSON.parse(json).map(({ id, status, errorMessage }) => {
    repeats.set(id, (repeats.get(id) ?? 0) + 1);
    return { scenario, key: `${scenario}: ${id} #${repeats.get(id)}`, status, errorMessage };
  });
}

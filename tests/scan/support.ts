import assert from "node:assert/strict";
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { after } from "node:test";
import { fromRoot } from "../support/paths.ts";
import { type ProcessOptions, run } from "../support/process.ts";

export const TOOLWEIR = fromRoot("dist/toolweir");

const scratch = mkdtempSync(join(tmpdir(), "toolweir-scan-"));
after(() => rmSync(scratch, { recursive: true }));

/** A new folder with these files in it. What is not text or bytes is written as JSON. */
export function folder(files: Record<string, unknown> = {}): string {
  const path = mkdtempSync(join(scratch, "folder-"));
  for (const [name, content] of Object.entries(files)) {
    const isRaw = typeof content === "string" || content instanceof Uint8Array;
    mkdirSync(dirname(join(path, name)), { recursive: true });
    writeFileSync(join(path, name), isRaw ? content : JSON.stringify(content));
  }
  return path;
}

export function toolweir(args: string[], options?: ProcessOptions) {
  return run(TOOLWEIR, args, options);
}

/** The record of a scan that must succeed. */
export async function scan(args: string[], options?: ProcessOptions) {
  const { status, stdout, stderr } = await toolweir(["scan", "--json", ...args], options);
  assert.equal(status, 0, stderr);
  return JSON.parse(stdout);
}

/** Asserts that a command is refused for this cause, and gives its error. */
export async function refused(args: string[], cause: RegExp, options?: ProcessOptions) {
  const { status, stdout, stderr } = await toolweir(args, options);
  assert.match(stderr, cause);
  assert.deepEqual({ status, stdout }, { status: 2, stdout: "" });
  return stderr;
}

/** The names of a record's tools of one category, sorted. */
export function named(record: { tools: { name: string; category: string }[] }, category: string) {
  const tools = record.tools.filter((tool) => tool.category === category);
  return tools.map((tool) => tool.name).sort();
}

export function list(...names: string[]) {
  return { tools: names.map((name) => ({ name, inputSchema: { type: "object" } })) };
}

/** The command of a stdio server that behaves in one of the ways in fake-server.ts. */
export function fakeServer(...args: string[]): [string, ...string[]] {
  return [process.execPath, join(import.meta.dirname, "fake-server.ts"), ...args];
}

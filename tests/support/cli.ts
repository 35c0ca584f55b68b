// The command line, and a folder for the files that a test gives it.

import { mkdir, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import type { TestContext } from "node:test";
import { fromRoot } from "./paths.ts";
import { type ProcessOptions, run } from "./process.ts";
import { scratchFolder } from "./scratch.ts";

export function toolweir(args: string[], options: ProcessOptions = {}) {
  return run(fromRoot("dist/toolweir"), args, options);
}

/** A folder with these files, which goes when the test ends. An object is written as JSON. */
export async function workspace(t: TestContext, files: Record<string, string | object> = {}) {
  const folder = await scratchFolder(t);
  const path = (name: string) => join(folder, name);
  async function write(name: string, content: string | object) {
    await mkdir(dirname(path(name)), { recursive: true });
    await writeFile(path(name), typeof content === "string" ? content : JSON.stringify(content));
  }
  for (const [name, content] of Object.entries(files)) await write(name, content);
  return { folder, path, write, toolweir: (...args: string[]) => toolweir(args, { cwd: folder }) };
}

export function jsonLines(text: string): Record<string, unknown>[] {
  return text
    .split("\n")
    .filter(Boolean)
    .map((line) => JSON.parse(line));
}

// usage: node web/console/build.ts
// The built console is committed inside the crate, so that `cargo install` needs no Node.

import { readFile, writeFile } from "node:fs/promises";
import { basename, join } from "node:path";
import { build } from "esbuild";

const here = (path: string) => join(import.meta.dirname, path);

export const BUILT = here("../../src/admin/console");

/** The text of each file that the admin API serves, by its name. */
export async function buildConsole(): Promise<Map<string, string>> {
  const { outputFiles } = await build({
    entryPoints: [here("main.tsx"), here("styles/console.css")],
    entryNames: "console",
    outdir: BUILT,
    bundle: true,
    minify: true,
    format: "esm",
    target: ["chrome111", "firefox115", "safari16.4"],
    write: false,
  });
  const files = new Map(outputFiles.map(({ path, text }) => [basename(path), text]));
  for (const path of ["index.html", "../shared/icon.svg"]) {
    files.set(basename(path), await readFile(here(path), "utf8"));
  }
  return files;
}

if (import.meta.main) {
  for (const [name, text] of await buildConsole()) await writeFile(join(BUILT, name), text);
}

// A browser can save only one file, and an export is a folder.

import { strToU8, zipSync } from "fflate";
import type { ExportedFile } from "../../../wasm/playground/package/types.ts";

/** The format's first day, so that the same files give the same archive. */
const MODIFIED = new Date(1980, 0, 1);

export function zip(files: ExportedFile[]): Blob {
  const entries = Object.fromEntries(files.map(({ path, text }) => [path, strToU8(text)]));
  return new Blob([zipSync(entries, { mtime: MODIFIED })], { type: "application/zip" });
}

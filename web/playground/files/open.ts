// What becomes of a file that is chosen or dropped, or a tool list that is pasted.

import { signal } from "@preact/signals";
import { openLog } from "../state/learning.ts";
import { generalEngine } from "../state/results.ts";
import { recommendsApprovals, replace, showError, tab } from "../state/store.ts";
import { addServer } from "../state/together.ts";
import { MAX_TEXT, withLineFeeds } from "../state/work.ts";
import { readText } from "./transfer.ts";

export interface OpenCatalogue {
  id: number;
  index: File;
  /** By file name. They are read only when opened. */
  records: Map<string, File>;
}

export const catalogue = signal<OpenCatalogue | undefined>(undefined);
export const isScanning = signal(false);
let catalogues = 0;

/**
 * `zone` is the `data-drop` of the element that the files were dropped on. Anywhere else takes a
 * tool list.
 */
export async function openDropped(files: File[], zone: string | undefined): Promise<void> {
  if (zone === "policy" || zone === "earlier") return openPolicy(files, zone);
  if (zone === "log") return openLog(files);
  if (zone === "together") return addServerFiles(files);
  tab.value = "tools";
  return files.some(isIndex) ? openCatalogue(files) : openToolsFile(files);
}

export async function openPolicy([file]: File[], part: "policy" | "earlier"): Promise<void> {
  if (!file) return;
  try {
    replace({ [part]: withLineFeeds(await readText(file)) }, `Opened ${file.name}.`);
  } catch (error) {
    showError(error);
  }
}

export async function openToolsFile([file]: File[]): Promise<void> {
  if (file) await readText(file).then(openTools, showError);
}

/**
 * Returns whether the text was a tool list. The list in use stays until the new one has been read.
 */
export async function openTools(tools: string): Promise<boolean> {
  isScanning.value = true;
  try {
    if (tools.length > MAX_TEXT) throw new Error(`it is larger than ${MAX_TEXT >> 20} MiB`);
    await generalEngine.run("scan", { tools, approvals: recommendsApprovals.value });
    replace({ tools }, "Loaded the tool list.");
    return true;
  } catch (error) {
    showError(`The tool list was not loaded: ${(error as Error).message}`);
    return false;
  } finally {
    isScanning.value = false;
  }
}

/** Adds each tool list, or record of a scan, to the servers that are used together. */
export async function addServerFiles(files: File[]): Promise<void> {
  for (const file of files) {
    const label = file.name.replace(/\.\w+$/, "");
    await readText(file).then((tools) => addServer(label, tools), showError);
  }
}

export function openCatalogue(files: File[]): void {
  const index = files.find(isIndex);
  if (!index) {
    showError("That folder has no index.json. Choose one that toolweir scan --out wrote.");
    return;
  }
  const records = new Map(files.map((file) => [file.name, file]));
  catalogue.value = { id: ++catalogues, index, records };
}

function isIndex(file: File): boolean {
  return file.name === "index.json";
}

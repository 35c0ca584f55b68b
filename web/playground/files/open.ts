// What becomes of a file that is chosen or dropped, or a tool list that is pasted.

import { signal } from "@preact/signals";
import { EXAMPLES } from "../examples/index.ts";
import { isIndex, openCatalogue } from "../state/catalogue.ts";
import { add } from "../state/documents.ts";
import { replace } from "../state/history.ts";
import { openLog } from "../state/learning.ts";
import { generalEngine } from "../state/results.ts";
import { recommendsApprovals, showError, tab, work } from "../state/store.ts";
import { addServer } from "../state/together.ts";
import { BLANK, MAX_TEXT, withLineFeeds } from "../state/work.ts";
import { describeFile } from "./policy-file.ts";
import { readFile } from "./transfer.ts";

export const isScanning = signal(false);

/**
 * `zone` is the `data-drop` of the element that the files were dropped on. Anywhere else takes a
 * tool list.
 */
export async function openDropped(files: File[], zone: string | undefined): Promise<void> {
  if (zone === "policy") return openPolicy(files);
  if (zone === "earlier") return openEarlier(files);
  if (zone === "log") return openLog(files);
  if (zone === "together") return addServerFiles(files);
  tab.value = "tools";
  return files.some(isIndex) ? openCatalogue(files) : openToolsFile(files);
}

/** Opens a new document. The tool list and the calls come along, unless they are an example's. */
export async function openPolicy([file]: File[]): Promise<void> {
  if (!file) return;
  await readFile(file).then(({ bytes, text }) => {
    const { example, tools, message, steps } = work.value;
    const isOwnList = EXAMPLES.every((it) => it.work.tools !== tools);
    const own = { ...(isOwnList && { tools }), ...(isOwnList && !example && { message, steps }) };
    const policy = withLineFeeds(text);
    add(
      file.name,
      { ...BLANK, ...own, policy, earlier: policy },
      describeFile(file.name, bytes, text),
    );
  }, showError);
}

export async function openEarlier([file]: File[]): Promise<void> {
  if (!file) return;
  await readFile(file).then(({ text }) => {
    replace({ earlier: withLineFeeds(text) }, `Opened ${file.name} as the earlier policy`);
  }, showError);
}

export async function openToolsFile([file]: File[]): Promise<void> {
  if (file) await readFile(file).then(({ text }) => openTools(text), showError);
}

/**
 * Returns whether the text was a tool list. The list in use stays until the new one has been read.
 */
export async function openTools(tools: string): Promise<boolean> {
  isScanning.value = true;
  try {
    if (tools.length > MAX_TEXT) throw new Error(`it is larger than ${MAX_TEXT >> 20} MiB`);
    await generalEngine.run("scan", { tools, approvals: recommendsApprovals.value });
    replace({ tools }, "Loaded the tool list");
    return true;
  } catch (error) {
    showError(`The tool list was not loaded: ${(error as Error).message}`);
    return false;
  } finally {
    isScanning.value = false;
  }
}

export function removeTools(): void {
  replace({ tools: "", example: "" }, "Removed the tool list");
}

/** Adds each tool list, or record of a scan, to the servers that are used together. */
export async function addServerFiles(files: File[]): Promise<void> {
  for (const file of files) {
    const label = file.name.replace(/\.\w+$/, "");
    await readFile(file).then(({ text }) => addServer(label, text), showError);
  }
}

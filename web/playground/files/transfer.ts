// Text into the page and out of it: files, and the clipboard.

import { generalEngine } from "../state/results.ts";
import { notice, showError } from "../state/store.ts";
import { MAX_TEXT } from "../state/work.ts";

/** A file's bytes, and their text as the command line reads it. */
export async function readFile(file: File): Promise<{ bytes: Uint8Array; text: string }> {
  const { name, size } = file;
  if (size > MAX_TEXT) throw new Error(`The file ${name} is larger than ${MAX_TEXT >> 20} MiB.`);
  const bytes = new Uint8Array(await file.arrayBuffer());
  const text = await generalEngine.run("decode", { name, bytes }).catch(({ message }: Error) => {
    throw new Error(`The file was not opened: ${message}`);
  });
  return { bytes, text };
}

export function download(name: string, content: BlobPart): void {
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob([content], { type: "application/octet-stream" }));
  link.download = name;
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}

export async function copy(text: string): Promise<boolean> {
  try {
    await navigator.clipboard.writeText(text);
    return true;
  } catch {
    return false;
  }
}

export async function copyWithNotice(text: string, what: string): Promise<void> {
  if (await copy(text)) notice.value = { text: `Copied ${what}.` };
  else showError("The browser does not let this page copy. Select the text instead.");
}
